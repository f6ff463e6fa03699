package manifest

import "github.com/binlogd/binlogd/protocol/binlog"

const (
	// minRun is the least number of origins that are stored as one entry. An archive
	// without such a run keeps its format version.
	minRun = 16
	// maxOrigins bounds what a damaged count can make of the entries.
	maxOrigins = 1 << 22
)

// A storedOrigin stands for Files origins, or for one if that is zero. In each next one, both file numbers are one higher.
// The manifest is written at every rotation after a failover, so it must not grow with each.
type storedOrigin struct {
	Origin
	Files int `json:"files,omitempty"`
}

// A Stored is a Manifest as it is written.
type Stored struct {
	Manifest
	Origins []storedOrigin `json:"origins,omitempty"`
}

// next returns the origin that continues o's run.
func (o Origin) next() Origin {
	first, _ := binlog.ParseFileName(o.FirstFile)
	file, _ := binlog.ParseFileName(o.File)
	return Origin{FirstFile: first.WithNumber(first.Number + 1), Source: o.Source, File: file.WithNumber(file.Number + 1)}
}

func (m *Manifest) stored() Stored {
	s := Stored{Manifest: *m}
	for rest := m.Origins; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n] == rest[n-1].next() {
			n++
		}
		if n >= minRun {
			s.Version, s.Origins = extendedVersion, append(s.Origins, storedOrigin{rest[0], n})
		} else {
			for _, o := range rest[:n] {
				s.Origins = append(s.Origins, storedOrigin{Origin: o})
			}
		}
		rest = rest[n:]
	}
	return s
}

// expand reports false if the counts are impossible.
func (s Stored) expand() (_ *Manifest, valid bool) {
	m := s.Manifest
	for _, run := range s.Origins {
		if run.Files < 0 || run.Files > maxOrigins-len(m.Origins) {
			return nil, false
		}
		m.Origins = append(m.Origins, run.Origin)
		for i := 1; i < run.Files; i++ {
			m.Origins = append(m.Origins, m.Origins[len(m.Origins)-1].next())
		}
	}
	m.Origins = inForce(m.Origins)
	return &m, true
}
