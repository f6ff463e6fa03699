package dump

// MaxReservations is for tests that need more readers than that.
const MaxReservations = maxReservations

// SharedMemory returns how many blocks are cached, and how many reservations are taken.
func SharedMemory() (blocks, reserved int) {
	sharedBlocks.mu.Lock()
	defer sharedBlocks.mu.Unlock()
	return len(sharedBlocks.blocks), int(reservations.Load())
}
