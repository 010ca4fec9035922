# Three nodes, from the image `klamm`: docker compose -f packaging/container/compose.yaml up --wait
# Clients on this machine connect to localhost:19092, and other containers to klamm-1:9092.
# The console is at http://localhost:19404.
name: klamm

x-node: &node
  image: klamm
  pull_policy: never
  restart: unless-stopped
  stop_grace_period: 2m
  healthcheck:
    test: [CMD, curl, --silent, --fail, "http://localhost:9404/readyz"]
    interval: 5s
    start_period: 1m

x-settings: &settings
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@klamm-1:9093,2@klamm-2:9093,3@klamm-3:9093
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,HOST:PLAINTEXT
  KAFKA_DEFAULT_REPLICATION_FACTOR: 3
  KAFKA_MIN_INSYNC_REPLICAS: 2
  KAFKA_REPLICA_PLACER_CLASS_NAME: BalancedReplicaPlacer
  # It shows records to whoever reaches it, so its ports are published only on loopback.
  KAFKA_HTTP_CONSOLE_ENABLE: "true"

services:
  klamm-1:
    <<: *node
    hostname: klamm-1
    ports: ["127.0.0.1:19092:19092", "127.0.0.1:19404:9404"]
    volumes: [data-1:/var/lib/kafka/data]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 1
      KAFKA_BROKER_RACK: a
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093,HOST://:19092
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://klamm-1:9092,HOST://localhost:19092

  klamm-2:
    <<: *node
    hostname: klamm-2
    ports: ["127.0.0.1:29092:29092", "127.0.0.1:29404:9404"]
    volumes: [data-2:/var/lib/kafka/data]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 2
      KAFKA_BROKER_RACK: b
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093,HOST://:29092
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://klamm-2:9092,HOST://localhost:29092

  klamm-3:
    <<: *node
    hostname: klamm-3
    ports: ["127.0.0.1:39092:39092", "127.0.0.1:39404:9404"]
    volumes: [data-3:/var/lib/kafka/data]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 3
      KAFKA_BROKER_RACK: c
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093,HOST://:39092
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://klamm-3:9092,HOST://localhost:39092

volumes:
  data-1:
  data-2:
  data-3:
