package deadletter

import "slices"

// Status is where a letter stands in triage.
type Status string

// The statuses. The last two follow from the letter's [Outcome]; the rest are decisions.
const (
	StatusOpen      Status = "open"
	StatusReplaying Status = "replaying"
	StatusReplayed  Status = "replayed" // loaded into the target table
	StatusSent      Status = "sent"     // replayed to a topic
	StatusParked    Status = "parked"   // its attempts are used up
	StatusDiscarded Status = "discarded"
	StatusErased    Status = "erased"
	StatusBlocking  Status = "blocking"
	StatusCleared   Status = "cleared"
)

// Statuses lists every status.
func Statuses() []Status {
	return []Status{
		StatusOpen, StatusReplaying, StatusReplayed, StatusSent, StatusParked,
		StatusDiscarded, StatusErased, StatusBlocking, StatusCleared,
	}
}

// A replayed letter cannot be reopened: replaying it again would load its row twice.
var transitions = map[Status][]Status{
	StatusOpen:      {StatusReplaying, StatusDiscarded, StatusErased},
	StatusReplaying: {StatusReplayed, StatusSent, StatusOpen, StatusParked, StatusErased},
	StatusReplayed:  {StatusErased},
	StatusSent:      {StatusOpen, StatusErased},
	StatusParked:    {StatusOpen, StatusDiscarded, StatusErased},
	StatusDiscarded: {StatusOpen, StatusErased},
	StatusBlocking:  {StatusCleared, StatusErased},
	StatusCleared:   {StatusBlocking, StatusErased},
}

// CanBecome reports whether a letter may go from s to next.
func (s Status) CanBecome(next Status) bool { return slices.Contains(transitions[s], next) }
