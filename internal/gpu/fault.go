package gpu

type faults struct{}

func (q *Queue) checkFaults() error { return nil }
