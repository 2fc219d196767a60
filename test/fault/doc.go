// Package fault holds the seeded fault test: the built binary against a simulated cluster that is broken at random,
// with the store compared to the simulator's record of what it rejected.
//
//	go test ./test/fault                                            a few seeds, every fault, and the test of the checks
//	go test ./test/fault -run Seeds -seeds 1000 -timeout 60m        the long run
//	go test ./test/fault -run Seeds -first-seed 417 -seeds 1 -v     one seed, with its story
//
// A seed decides the release, the jobs, the traffic and the faults. It does not decide how those interleave with the
// agent's cycles, so repeat a seed that has failed with -count. A new action changes what each seed draws.
//
// A run has a few phases. Each takes random actions, heals the cluster, and waits for the agents that are running to
// bring the store right. A new file adds to the test by calling addActions or addChecks from its init.
package fault
