"""manuals.py KLAMM FOLDER: writes man pages and shell completions from the program's own tables.

FOLDER gets man/klamm.1 and a page for each command, bash/klamm and zsh/_klamm.
"""

import dataclasses
import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path


@dataclasses.dataclass(frozen=True)
class Option:
    name: str
    letter: str
    value: str | None
    help: str
    repeats: bool

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]


HELP = Option("help", "h", None, "Describe the command.", False)
VERSION = Option("version", "", None, "Print the release.", False)


@dataclasses.dataclass(frozen=True)
class Command:
    """It has either verbs, or operands and options."""

    words: tuple[str, ...]
    brief: str
    summary: str
    verbs: list["Command"]
    operands: str
    options: list[Option]
    common_options: list[Option]

    @property
    def path(self) -> str:
        return " ".join(self.words)

    @property
    def all_options(self) -> list[Option]:
        return [*self.options, *self.common_options, HELP, *[VERSION] * (len(self.words) == 1)]

    def walk(self) -> Iterator["Command"]:
        yield self
        for verb in self.verbs:
            yield from verb.walk()


def ask(program: Path, *words: str) -> str:
    return subprocess.run([program, *words], stdout=subprocess.PIPE, text=True, check=True).stdout


def describe(program: Path, words: tuple[str, ...], brief: str) -> Command:
    found = json.loads(ask(program, *words[1:], "--describe-syntax"))
    verbs = found.get("commands", [])
    return Command(
        words,
        brief,
        found["summary"].replace("\n", " "),
        [describe(program, (*words, verb["name"]), verb["summary"]) for verb in verbs],
        found.get("operands", ""),
        [Option(**option) for option in found.get("options", [])],
        [Option(**option) for option in found.get("common_options", [])],
    )


def choices(value: str) -> list[str]:
    """Of a value that is named as in rack|broker."""
    return value.split("|") if re.fullmatch(r"[a-z-]+(\|[a-z-]+)+", value) else []


def takes_files(names: str) -> bool:
    return bool(re.search(r"FILE|PATH|BACKUP|PLAN", names))


# Man pages

EXIT_STATUS = "0 on success, 1 on failure and 2 on wrong usage."
TOP_SECTIONS = r""".SH ENVIRONMENT
.TP
.BI KAFKA_ KEY
A node's setting, over its file: KAFKA_NUM_PARTITIONS is num.partitions.
.TP
.B NOTIFY_SOCKET
Where a node or a worker tells systemd that it serves.
.SH FILES
.TP
.IR /etc/klamm/server.properties ", " /etc/klamm/connect.properties
The settings of the services klamm and klamm\-connect.
.TP
.IB PREFIX /share/doc/klamm/
The manual, which starts at README.md, and sample files."""


def roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")


def man_options(options: list[Option]) -> Iterator[str]:
    for option in options:
        names = ", ".join(rf"\fB{roff(spelling)}\fR" for spelling in option.spellings)
        yield ".TP"
        yield names + (rf" \fI{roff(option.value)}\fR" if option.value else "")
        yield roff(option.help)


def man_usage(command: Command) -> str:
    rest = "COMMAND [ARGUMENT]..." if command.verbs else f"{command.operands} [OPTION]..."
    return rf"\fB{roff(command.path)}\fR {roff(rest.strip())}"


def man_page(command: Command, version: str) -> Iterator[str]:
    name, is_top = "-".join(command.words), len(command.words) == 1
    leaves = [command] if is_top else command.verbs or [command]
    yield f'.TH {name.upper()} 1 "" "{version}" "Klamm manual"'
    yield from (".nh", ".ad l", ".SH NAME")
    yield rf"{name} \- {command.brief[0].lower()}{command.brief[1:].removesuffix('.')}"
    yield ".SH SYNOPSIS"
    yield "\n.br\n".join(map(man_usage, leaves))
    yield from (".SH DESCRIPTION", roff(command.summary))
    yield ".SH COMMANDS" if command.verbs else ".SH OPTIONS"
    shared = next((leaf.common_options for leaf in leaves if leaf.common_options), [])
    for verb in command.verbs:
        if is_top:
            yield from (".TP", f".BR {roff('-'.join(verb.words))} (1)", roff(verb.brief))
        else:
            yield from (f".SS {roff(verb.path)} {roff(verb.operands)}", roff(verb.summary))
            yield from man_options(verb.options)
    yield from man_options(command.options + command.common_options)
    if command.verbs and shared:
        others = [verb.words[-1] for verb in command.verbs if not verb.common_options]
        yield ".SH OPTIONS"
        yield roff(f"Of every command{' but ' + ' and '.join(others) if others else ''}:")
        yield from man_options(shared)
    yield from (".SH EXIT STATUS", EXIT_STATUS)
    yield TOP_SECTIONS if is_top else ".SH SEE ALSO\n.BR klamm (1)"


# bash

BASH = """# Completion of klamm for bash, made from the program's own tables.
_klamm() {
  local command=klamm commands='' options='' valued='' takes_files='' word option='' i
  local current=${COMP_WORDS[COMP_CWORD]}
  for ((i = 1; i < COMP_CWORD; i++)); do
    case "$command ${COMP_WORDS[i]}" in
      @PATHS@) command+=" ${COMP_WORDS[i]}" ;;
      *) break ;;
    esac
  done
  case $command in
@COMMANDS@
  esac

  # bash makes three words of --name=value.
  word=${COMP_WORDS[COMP_CWORD - 1]}
  [[ $word != = ]] || word=${COMP_WORDS[COMP_CWORD - 2]}
  [[ $current != = ]] || current=
  [[ " $valued " != *" $word "* ]] || option=$word

  local offers=$commands
  if [[ $option ]]; then
    takes_files=
    case "$command $option" in
@VALUES@
    esac
  elif [[ $current == -* ]]; then
    offers=$options takes_files=
  fi
  if [[ $takes_files ]]; then
    compopt -o filenames
    mapfile -t COMPREPLY < <(compgen "$takes_files" -- "$current")
  else
    mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$current")
  fi
}
complete -F _klamm klamm"""


def bash_completion(top: Command) -> Iterator[str]:
    commands, values = [], []
    for command in top.walk():
        valued = [option for option in command.all_options if option.value]
        facts = {
            "commands": " ".join(verb.words[-1] for verb in command.verbs),
            "options": " ".join(f"--{option.name}" for option in command.all_options),
            "valued": " ".join(spelling for option in valued for spelling in option.spellings),
            "takes_files": "-f" * takes_files(command.operands),
        }
        settings = " ".join(f"{name}={shlex.quote(text)}" for name, text in facts.items() if text)
        commands.append(f"    '{command.path}') {settings} ;;")
        for option in valued:
            if action := bash_action(option.value or ""):
                pattern = " | ".join(f"'{command.path} {each}'" for each in option.spellings)
                values.append(f"      {pattern}) {action} ;;")
    paths = " | ".join(f"'{command.path}'" for command in top.walk() if command is not top)
    script = BASH.replace("@PATHS@", paths).replace("@COMMANDS@", "\n".join(commands))
    yield script.replace("@VALUES@", "\n".join(values))


def bash_action(value: str) -> str:
    if choices(value):
        return f"offers='{' '.join(choices(value))}'"
    return "takes_files=-d" if value == "DIR" else "takes_files=-f" * takes_files(value)


# zsh


def zsh_escape(text: str) -> str:
    return re.sub(r"([][:\\])", r"\\\1", text)


def zsh_argument(value: str) -> str:
    files = "_files -/" if value == "DIR" else "_files" * takes_files(value)
    return f":{zsh_escape(value)}:" + (files or f"({' '.join(choices(value))})")


def zsh_options(command: Command) -> Iterator[str]:
    for option in command.all_options:
        for spelling in option.spellings:
            start = "*" if option.repeats else f"({' '.join(option.spellings)})"
            joint = "" if not option.value else "=" if spelling.startswith("--") else "+"
            argument = zsh_argument(option.value) if option.value else ""
            yield f"{start}{spelling}{joint}[{zsh_escape(option.help)}]{argument}"


def zsh_function(command: Command) -> Iterator[str]:
    specs = list(zsh_options(command))
    if command.verbs:
        specs += ["1: :->verb", "*:: :->rest"]
    elif command.operands:
        specs.append("*" + zsh_argument(command.operands))
    yield f"_{'_'.join(command.words)}() {{"
    yield "  local context state state_descr line"
    yield "  local -A opt_args"
    yield " \\\n    ".join(["  _arguments -S", *map(shlex.quote, specs)]) + " && return"
    if command.verbs:
        verbs = (shlex.quote(f"{verb.words[-1]}:{verb.brief}") for verb in command.verbs)
        name = f"_{'_'.join(command.words)}_$words[1]"
        yield "  local -a verbs=(" + "".join(f"\n    {verb}" for verb in verbs) + ")"
        yield "  case $state in"
        yield "    verb) _describe command verbs ;;"
        yield f"    rest) (( $+functions[{name}] )) && {name} ;;"
        yield "  esac"
    yield "}\n"


def zsh_completion(top: Command) -> Iterator[str]:
    yield "#compdef klamm\n# Made from the program's own tables.\n"
    for command in top.walk():
        yield from zsh_function(command)
    yield '_klamm "$@"'


def main(program: Path, folder: Path) -> None:
    top = describe(program, ("klamm",), "Event streaming that speaks Apache Kafka's protocol.")
    version = ask(program, "--version").strip()
    files = {"bash/klamm": bash_completion(top), "zsh/_klamm": zsh_completion(top)}
    for command in [top, *top.verbs]:
        files[f"man/{'-'.join(command.words)}.1"] = man_page(command, version)
    for stale in folder.glob("man/*.1"):
        stale.unlink()
    for name, lines in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
