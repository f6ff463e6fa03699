// Package bench measures binlogd beside a real mysqld, and prints the table of docs/performance.md.
//
//	make bench                            everything
//	make bench BENCH=/seek                one benchmark; main_test.go lists them
//	BINLOGD_BENCH_ROUNDS=1 make bench     a quick, rough look
//
// Every server is a process of its own. A benchmark fails if a reader gets the wrong events. It does
// not fail for missing a target, since that depends on the machine: the table says so instead.
package bench
