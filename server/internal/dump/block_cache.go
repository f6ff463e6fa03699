package dump

import (
	"sync"
	"sync/atomic"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const (
	// maxCachedBlocks bounds the cache to 16 MB.
	maxCachedBlocks = 200
	// regionSize is how close two readers must be for the first one's blocks to be cached.
	regionSize = 8 << 20
)

// sharedBlocks serves every archive of the process.
var sharedBlocks = blockCache{blocks: map[blockKey]*framedBlock{}, readers: map[region]int{}}

// A blockKey identifies the stored bytes of a block, and all that decides how they are framed.
type blockKey struct {
	archive  *binlogstore.Archive
	start    binlog.Position
	end      int64
	checksum uint32

	prefixSize int
	dropType   binlog.Type
	dropFlags  binlog.Flags
}

// A framedBlock is a verified block as packets, one for each event. Only refs changes.
type framedBlock struct {
	key     blockKey
	buffer  []byte
	packets []byte
	// sequenceAt has the offset of each packet's sequence number.
	sequenceAt []uint32
	// serverID is that of all its events.
	serverID uint32
	// refs counts the cache and the readers that hold it.
	refs atomic.Int32
}

// A region is regionSize bytes of a file. The zero value is none.
type region struct {
	archive *binlogstore.Archive
	file    string
	number  int64
}

// A blockCache lets readers that are close together in a backlog read, verify and frame each
// block once. A reader on its own bypasses it, and it is empty while no backlog is being read.
type blockCache struct {
	mu      sync.Mutex
	blocks  map[blockKey]*framedBlock
	oldest  []*framedBlock // first
	readers map[region]int
}

// get returns a block that the caller must release. If there is none, wanted says whether
// another reader is about to need it. The reader is in the block's region from then on.
func (c *blockCache) get(reader *region, key blockKey) (b *framedBlock, wanted bool) {
	here := region{key.archive, key.start.File, key.start.Offset / regionSize}
	c.mu.Lock()
	defer c.mu.Unlock()
	if *reader != here {
		c.readers[here]++
		c.leaveLocked(reader)
		*reader = here
	}
	if b = c.blocks[key]; b != nil {
		b.refs.Add(1)
		return b, false
	}
	return nil, c.readers[here] > 1 || c.readers[region{here.archive, here.file, here.number - 1}] > 0
}

// add offers a new block to other readers. The caller must still release it.
func (c *blockCache) add(b *framedBlock) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b.refs.Store(1); c.blocks[b.key] != nil {
		return
	}
	b.refs.Add(1)
	c.blocks[b.key], c.oldest = b, append(c.oldest, b)
	c.trim(maxCachedBlocks)
}

// leave is for a reader that has caught up or ended.
func (c *blockCache) leave(reader *region) {
	if *reader != (region{}) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.leaveLocked(reader)
	}
}

func (c *blockCache) leaveLocked(reader *region) {
	if c.readers[*reader]--; c.readers[*reader] <= 0 {
		delete(c.readers, *reader)
	}
	if *reader = (region{}); len(c.readers) == 0 {
		c.trim(0)
	}
}

func (c *blockCache) trim(size int) {
	for len(c.oldest) > size {
		b := c.oldest[0]
		c.oldest[0], c.oldest = nil, c.oldest[1:]
		delete(c.blocks, b.key)
		b.release()
	}
}

func (b *framedBlock) release() {
	if b.refs.Add(-1) == 0 {
		releaseBuffer(b.buffer)
	}
}
