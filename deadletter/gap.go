package deadletter

// GapCause is why rejected rows have no letters.
type GapCause string

// The causes.
const (
	GapPending       GapCause = "pending"         // the log has not been read yet
	GapLogCapped     GapCause = "log_capped"      // StarRocks logged fewer rows than it rejected
	GapLogExpired    GapCause = "log_expired"     // the node has deleted the log
	GapUnreachable   GapCause = "be_unreachable"  // the node that holds the log does not answer
	GapNeverSeen     GapCause = "task_never_seen" // the task left StarRocks' lists before a poll saw it
	GapLogNotFound   GapCause = "log_not_found"   // the task is known, but not where its log is
	GapFateUnknown   GapCause = "fate_unknown"    // a log was read, but its task may have been rolled back
	GapLogTooLarge   GapCause = "log_too_large"
	GapEntryTooLarge GapCause = "entry_too_large"
	GapSpoolFull     GapCause = "spool_full"
)
