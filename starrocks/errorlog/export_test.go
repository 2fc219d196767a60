package errorlog

var ErrNotALog = errNotALog
