package starrocks

var ErrNoStreamLoad = errNoStreamLoad
