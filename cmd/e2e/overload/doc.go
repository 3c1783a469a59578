// Package overload tests that a cluster under overload rejects requests
// quickly, keeps serving its healthy clients in bounded memory, and recovers.
//
// Tests that generate load run one at a time. The nearly idle leadership tests run in parallel after them.
package overload
