# From the top of the checkout: docker build -f packaging/container/Dockerfile -t klamm .
ARG DEBIAN=debian:12-slim

FROM $DEBIAN AS build
COPY . /src
RUN /src/scripts/package /packages

FROM $DEBIAN
COPY --from=build /packages/klamm_*.deb /tmp/
# The user's id, and the paths, are those of Kafka's image. curl is for health checks.
RUN useradd --uid 1000 --user-group --home-dir /var/lib/kafka klamm \
    && apt-get update \
    && apt-get install --yes --no-install-recommends /tmp/klamm_*.deb ca-certificates curl etcd-server \
    && rm -r /tmp/klamm_*.deb /var/lib/apt/lists/* \
    && install -d -o klamm -g root -m 0775 /var/lib/kafka /var/lib/kafka/data \
    && install -d /etc/kafka/secrets /mnt/shared/config
COPY packaging/container/kafka/ /etc/kafka/docker/
# Testcontainers for Go, Python and Node edits these as it starts them.
COPY --chown=1000:0 packaging/container/confluent/ /etc/confluent/docker/

USER 1000:1000
WORKDIR /var/lib/kafka
VOLUME /var/lib/kafka/data
EXPOSE 9092 9404
CMD ["/etc/kafka/docker/run"]
