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

// Recovery is how far reading a window again from Kafka has come, or why it has not filled the window's gaps.
type Recovery string

// The states of recovery. Those from RecoveryOverBudget on are tried again only on request.
const (
	RecoveryPending             Recovery = "pending"
	RecoveryRequested           Recovery = "requested" // by a person, so free of budgets
	RecoveryDone                Recovery = "done"
	RecoveryKafkaUnreachable    Recovery = "kafka_unreachable"
	RecoveryKafkaDenied         Recovery = "kafka_denied"
	RecoveryRegistryUnreachable Recovery = "registry_unreachable"
	RecoveryFailing             Recovery = "failing" // on an error that the agent has logged

	RecoveryOverBudget     Recovery = "over_budget"
	RecoveryExpired        Recovery = "offsets_expired" // Kafka has deleted messages of the window, or the topic
	RecoveryOffsetsUnknown Recovery = "offsets_unknown" // no poll saw where the window's reading began or ended
	RecoveryBytesDiffer    Recovery = "bytes_differ"    // the offsets hold other messages than the job read, as after compaction
	RecoveryRowsMerged     Recovery = "rows_merged"     // StarRocks cut the messages into other rows, as after an unclosed quote
	RecoveryNeedsTrial     Recovery = "needs_trial"     // only a trial could tell, and none can be run
	RecoveryUnexplained    Recovery = "unexplained"     // even a trial does not add up to StarRocks' count
	RecoveryLettersRemoved Recovery = "letters_removed" // retention has removed letters of the window, which would come back
	RecoveryErased         Recovery = "holds_erased"    // a row of the window has been erased, and would come back
	RecoveryUnsupported    Recovery = "unsupported"     // the job's source or settings cannot be followed
)
