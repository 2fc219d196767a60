# Untested: these containers have not been started yet. They are a real StarRocks and Kafka for the end-to-end tests:
#   docker compose -f configs/compose.yaml up --wait
#   SRDLQ_TEST_STARROCKS=root@127.0.0.1:9030 SRDLQ_TEST_KAFKA=127.0.0.1:9092 go test ./test/e2e
name: srdlq
services:
  starrocks:
    image: starrocks/allin1-ubuntu:${STARROCKS_VERSION:-3.5-latest}
    ports: ["127.0.0.1:9030:9030", "127.0.0.1:8030:8030", "127.0.0.1:8040:8040", "127.0.0.1:9092:9092"]
    healthcheck:
      test: mysql -u root -h 127.0.0.1 -P 9030 -e 'SHOW BACKENDS\G' | grep -q 'Alive. true'
      interval: 5s
      retries: 60
  kafka:
    image: apache/kafka:3.9.1
    # Sharing one network makes 127.0.0.1:9092 the broker's address for StarRocks and for the tests alike.
    network_mode: service:starrocks
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://127.0.0.1:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: /opt/kafka/bin/kafka-broker-api-versions.sh --bootstrap-server 127.0.0.1:9092
      interval: 5s
      retries: 30
