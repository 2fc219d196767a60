// Package e2e tests the built srdlq binary from the outside: SQL and Kafka in, tables and command output out.
//
// A scenario that starts with harness.AnyCluster also runs on a real cluster, if the environment names one:
//
//	SRDLQ_TEST_STARROCKS=root@fe:9030 SRDLQ_TEST_KAFKA=broker:9092 go test ./test/e2e -run '/real'
package e2e
