// Package contract pins what users build on: commands and flags, JSON keys, config keys, metrics, Kafka headers, HTTP
// routes and the tables. After an addition, rewrite the golden files with
//
//	go test ./test/contract -update
//
// It also opens a store and a spool of format version 1, in testdata/v1, with today's code. Those stand for what is on
// users' disks, so -update leaves them alone. -rewrite-v1 makes them anew, and must never be used once version 1 has been
// released: a later format gets a directory of its own.
package contract
