package strided

// Repeat fills dst with a pattern, the last copy of which may be cut short. It needs no plan.
func Repeat(dst, pattern []byte) {
	for done := copy(dst, pattern); done < len(dst); {
		done += copy(dst[done:], dst[:done])
	}
}
