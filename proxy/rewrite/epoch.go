package rewrite

// Epoch returns the epoch of the user's memory when this turn read it, if it did.
// Body may hold whatever has been deleted since.
func (x *Exchange) Epoch() (epoch int64, known bool) {
	if x.lesson == nil {
		return 0, false
	}
	return x.lesson.epoch, true
}
