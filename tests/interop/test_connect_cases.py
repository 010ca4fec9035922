"""Holds Connect's converters and transforms against Kafka's, byte for byte.

ConnectCases.java gives Kafka's result for each record in a file of cases, and the unit test
`cases` expects ours to be the same. tests/unit/data/cases.txt describes the format.
"""

import base64
import json
import random
import struct
import subprocess
from pathlib import Path

import pytest

from harness import kafka

pytestmark = [pytest.mark.full, pytest.mark.klamm_only("it starts no broker")]

RECORDED = kafka.ROOT / "tests/unit/data/cases.txt"
LOGICAL = "org.apache.kafka.connect.data."
NAMES = ["a", "b", "id", "name", "Aa", "BB", "zip", "é", "😀", "x.y", "ts", "k1", "k2", "k3", "q"]
CHARACTERS = 'abcXYZ019 "\\/\n\t\x00\x1f\x7fé€\u2028\uffff😀'
CASTS = ["int8", "int16", "int32", "int64", "float32", "float64", "boolean", "string"]
SCALARS = ["boolean", "int8", "int16", "int32", "int64", "float", "double", "string", "bytes"]
DAY_MS = 86_400_000
PLAIN = {"in.schemas.enable": "false", "out.schemas.enable": "false"}


def kafkas_results(path):
    classpath = kafka.tool("connect-classpath").strip()
    program = Path(__file__).with_name("ConnectCases.java")
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
    return kafka.run("java", "-XX:TieredStopAtLevel=1", quiet, "-cp", classpath, program, path)


def line(mark, fields):
    def escaped(value):
        data = value if isinstance(value, bytes) else str(value).encode()
        return "".join(chr(b) if 32 <= b < 127 and b != 37 else f"%{b:02X}" for b in data)

    return f"{mark} " + "\t".join(f"{name}={escaped(value)}" for name, value in fields.items())


class Corpus(random.Random):
    """Valid data, in what is common to all versions of Java: numbers of few digits, and no map of a
    size whose copy they give different capacities."""

    def text(self):
        return "".join(self.choices(CHARACTERS, k=self.choice([0, 1, 3, 20])))

    def integer(self, bits):
        bits = self.choice([min(bits, 4), bits])
        low, high = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
        return self.choice([low, high, self.randint(low, high), self.randint(low, high)])

    def real(self):
        return float(f"{self.randint(-99999, 99999)}e{self.randint(-9, 1)}")

    def names(self):
        return self.sample(NAMES, self.choice([0, 1, 2, 4, 5, 7, 13]))

    def flag(self):
        return self.choice(["true", "false"])

    def dumps(self, value):
        layout = self.choice([{"separators": (",", ":")}] * 3 + [{"indent": 1}])
        return json.dumps(value, ensure_ascii=self.random() < 0.5, **layout)

    def plain(self, depth=0):
        makers = [self.text, self.real, lambda: self.integer(64), lambda: None, lambda: True]
        if depth < 3:
            makers += [lambda: self.object(depth + 1), lambda: [self.plain(depth + 1)] * 2]
        return self.choice(makers)()

    def object(self, depth=0):
        return {name: self.plain(depth + 1) for name in self.names()}

    def struct_schema(self, depth=0):
        fields = [{**self.schema(depth + 1), "field": name} for name in self.names()]
        labels = self.choice([{}, {"name": "n", "version": 3, "doc": 'a "doc"'}])
        return {"type": "struct", "fields": fields, "optional": self.random() < 0.3, **labels}

    def schema(self, depth):
        nested = ["struct", "struct", "array", "map"] if depth < 3 else []
        kind = self.choice([*SCALARS, "Date", "Time", "Timestamp", "Decimal", *nested])
        if kind == "struct":
            return self.struct_schema(depth)
        schema = {"type": kind, "optional": self.random() < 0.4}
        if kind == "array":
            return schema | {"items": self.schema(depth + 1)}
        if kind == "map":
            keys = self.choice(["string", "string", "int8", "int64", "boolean", "float", "double"])
            return schema | {"keys": {"type": keys}, "values": self.schema(depth + 1)}
        if kind not in SCALARS:
            base = {"Timestamp": "int64", "Decimal": "bytes"}.get(kind, "int32")
            schema |= {"type": base, "name": LOGICAL + kind, "version": 1}
        if kind == "Decimal":
            schema["parameters"] = {"scale": str(self.randint(-3, 12)), "precision": "38"}
        if self.random() < 0.3:
            schema["default"] = self.payload(schema | {"optional": False})
        return schema

    def payload(self, schema):
        kind = schema.get("name", "").partition(LOGICAL)[2] or schema["type"]
        if schema.get("optional") and self.random() < 0.3:
            return None
        if kind == "struct":
            fields = self.choice([schema["fields"], schema["fields"][::-1]])
            return {field["field"]: self.payload(field) for field in fields}
        if kind == "array":
            return [self.payload(schema["items"]) for _ in range(self.randrange(3))]
        if kind == "map":
            parts = schema["keys"], schema["values"]
            pairs = [[self.payload(part) for part in parts] for _ in range(self.randrange(5))]
            return dict(pairs) if schema["keys"]["type"] == "string" else pairs
        if kind.startswith("int"):
            return self.integer(int(kind[3:]))
        return {
            "boolean": lambda: self.random() < 0.5,
            "float": self.real,
            "double": self.real,
            "string": self.text,
            "bytes": lambda: base64.b64encode(self.randbytes(self.randrange(6))).decode(),
            "Decimal": lambda: base64.b64encode(self.randbytes(self.randint(1, 20))).decode(),
            "Date": lambda: self.randint(1, 40000),
            "Time": lambda: self.randrange(DAY_MS),
            "Timestamp": lambda: self.randrange(2**42),
        }[kind]()

    def envelopes(self, schema, count):
        return [
            self.dumps({"schema": schema, "payload": self.payload(schema)}) for _ in range(count)
        ]

    def json_settings(self):
        return {
            "in.replace.null.with.default": self.flag(),
            "out.replace.null.with.default": self.flag(),
            "out.decimal.format": self.choice(["BASE64", "NUMERIC"]),
            "out.schemas.enable": self.flag(),
        }

    def transform(self, names, scalar_names):
        """Masks and casts go to `scalar_names`, and the rest to any of `names`."""

        def some(names):
            return self.sample(names, min(len(names), self.randint(1, 3)))

        fields, scalars = some(names or ["a"]), some(scalar_names or ["none"])
        kind, settings = self.choice(
            [
                ("InsertField$Value", {"topic.field": "new", "timestamp.field": "when!"}),
                ("InsertField$Value", {"static.field": self.choice(NAMES), "static.value": "é"}),
                ("ReplaceField$Value", {"exclude": ",".join(fields)}),
                ("ReplaceField$Value", {"include": ",".join(fields), "renames": f"{fields[0]}:z"}),
                ("MaskField$Value", {"fields": ",".join(scalars)}),
                ("MaskField$Value", {"fields": ",".join(scalars), "replacement": "-70000.5"}),
                ("ValueToKey", {"fields": ",".join(fields)}),
                ("ExtractField$Value", {"field": fields[0]}),
                ("HoistField$Value", {"field": "all"}),
                ("Flatten$Value", {"delimiter": self.choice([".", "__"])}),
                ("Cast$Value", {"spec": ",".join(f"{n}:{self.choice(CASTS)}" for n in scalars)}),
                (
                    "HeaderFrom$Value",
                    {
                        "fields": fields[0],
                        "headers": "h",
                        "operation": self.choice(["move", "copy"]),
                    },
                ),
            ]
        )
        settings["replace.null.with.default"] = self.flag()
        return {"1": kind} | {f"1.{key}": value for key, value in settings.items()}


def plain_json(corpus):
    for out in [{}, {"out": "StringConverter"}]:
        yield line("=", PLAIN | out)
        for _ in range(1000):
            yield line(">", {"value": corpus.dumps(corpus.plain())})
        for size in range(0, 400, 7):
            keys = [corpus.randbytes(4).hex() for _ in range(size)]
            yield line(">", {"value": json.dumps(dict.fromkeys(keys, 0))})


def damaged_json(corpus):
    yield line("=", PLAIN)
    for _ in range(5000):
        text = json.dumps(corpus.choice([[1.5, "a\n", {"b": None}, -20], {"a": [], "b": True}, 12]))
        at = corpus.randrange(len(text))
        patch = corpus.choice(['"', "\\", "", *"{}[],:.-+0 \tnx/"])
        yield line(">", {"value": text[:at] + patch + text[at + corpus.randrange(2) :]})


def json_with_schemas(corpus):
    for _ in range(600):
        schema = corpus.struct_schema()
        has_bytes = '"bytes", "optional"' in json.dumps(schema)  # Java prints an array's address.
        as_text = {"out": "StringConverter"} if corpus.random() < 0.4 and not has_bytes else {}
        yield line("=", corpus.json_settings() | as_text)
        yield from (line(">", {"value": value}) for value in corpus.envelopes(schema, 4))


def numbers(corpus):
    for name, size in [("FloatConverter", 4), ("DoubleConverter", 8)]:
        yield line("=", {"in": name, "out": "StringConverter"})
        for small in range(200):
            yield line(">", {"value": small.to_bytes(size, "big")})
        for _ in range(3000):
            yield line(">", {"value": corpus.randbytes(size)})
    yield line("=", PLAIN | {"out": "DoubleConverter"})
    for _ in range(3000):
        (real,) = struct.unpack("d", corpus.randbytes(7) + bytes([corpus.randrange(127)]))
        yield line(">", {"value": f"{real:.{corpus.randrange(25)}e}"})


def malformed_text(corpus):
    yield line("=", {"in": "StringConverter", "out": "StringConverter"})
    edges = b"a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5\xff"
    for _ in range(5000):
        start = b"x" * corpus.randrange(20)
        yield line(">", {"value": start + bytes(corpus.choices(edges, k=corpus.randint(1, 6)))})


def transforms_without_schemas(corpus):
    for _ in range(1500):
        value = corpus.object()
        yield line("=", PLAIN | corpus.transform([*value], NAMES))
        yield line(">", {"timestamp": 7, "value": corpus.dumps(value)})


def transforms_with_schemas(corpus):
    for _ in range(1500):
        schema = corpus.struct_schema(depth=1)
        fields = schema["fields"]
        scalars = [field["field"] for field in fields if field["type"] in SCALARS]
        settings = corpus.transform([field["field"] for field in fields], scalars)
        if settings["1"].startswith("Mask") and "Decimal" in json.dumps(schema):
            continue  # Kafka gives the mask a scale of its own.
        yield line("=", corpus.json_settings() | settings)
        for value in corpus.envelopes(schema, 2):
            yield line(">", {"timestamp": 7, "value": value})


def dates(corpus):
    convert = PLAIN | {"1": "TimestampConverter$Value", "1.target.type": "string"}
    for _ in range(300):
        runs = [
            letter * corpus.randint(1, 4) for letter in corpus.sample("GyYMLwWDdFEuaHkKhmsSzZ", 6)
        ]
        yield line("=", convert | {"1.format": "/".join(runs)})
        for _ in range(10):
            new_year = round(corpus.randint(-300, 300) * 365.2425 + corpus.randint(-5, 5)) * DAY_MS
            yield line(">", {"value": new_year + corpus.randrange(DAY_MS)})
    for pattern in [
        "G yyyy-MM-dd HH:mm:ss.SSS",
        "yyyyMMddkkmmss",
        "EEE MMMM d yyyy K a Z",
        "yyyy D",
    ]:
        back = {"2": convert["1"], "2.target.type": "unix", "2.format": pattern}
        for second in [{}, back]:
            yield line("=", convert | {"1.format": pattern} | second)
            for _ in range(300):
                yield line(">", {"value": corpus.randint(-(2**45), 2**47)})


def test_the_recorded_results_are_kafkas():
    assert kafkas_results(RECORDED) == RECORDED.read_text()


@pytest.mark.parametrize(
    "cases",
    [
        plain_json,
        damaged_json,
        json_with_schemas,
        numbers,
        malformed_text,
        transforms_without_schemas,
        transforms_with_schemas,
        dates,
    ],
)
def test_seeded_records_come_out_as_from_kafka(cases, tmp_path):
    path = tmp_path / "cases.txt"
    path.write_text("\n".join(cases(Corpus(1))) + "\n")
    path.write_text(kafkas_results(path))
    results = [text for text in path.read_text().splitlines() if text.startswith("<")]
    assert sum("value" in text for text in results) > len(results) / 5  # Not all just errors.
    program = kafka.ROOT / "build/asan/test_data"
    environment = {"KLAMM_DATA_CASES": str(path)}
    done = subprocess.run([program, "cases."], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 test(s) run" in done.stdout
