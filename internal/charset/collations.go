package charset

import (
	"encoding/binary"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// Binary is the character set of bytes that are no text.
var Binary = &Charset{Name: "binary", decode: undecodable}

// collations lists each character set with the first and last number of each run
// of its collations, as information_schema has them in either flavour.
var collations = []struct {
	*Charset
	runs [][2]uint32
}{
	{&Charset{Name: "armscii8", decode: undecodable}, [][2]uint32{{32, 32}, {64, 64}}},
	{&Charset{Name: "ascii", decode: undecodable}, [][2]uint32{{11, 11}, {65, 65}}},
	{&Charset{Name: "big5", decode: lossless(traditionalchinese.Big5)}, [][2]uint32{{1, 1}, {84, 84}}},
	{Binary, [][2]uint32{{63, 63}}},
	{&Charset{Name: "cp1250", decode: lossless(charmap.Windows1250)}, [][2]uint32{{26, 26}, {34, 34}, {44, 44}, {66, 66}, {99, 99}}},
	{&Charset{Name: "cp1251", decode: lossless(charmap.Windows1251)}, [][2]uint32{{14, 14}, {23, 23}, {50, 52}}},
	{&Charset{Name: "cp1256", decode: lossless(charmap.Windows1256)}, [][2]uint32{{57, 57}, {67, 67}}},
	{&Charset{Name: "cp1257", decode: lossless(charmap.Windows1257)}, [][2]uint32{{29, 29}, {58, 59}}},
	{&Charset{Name: "cp850", decode: lossless(charmap.CodePage850)}, [][2]uint32{{4, 4}, {80, 80}}},
	{&Charset{Name: "cp852", decode: lossless(charmap.CodePage852)}, [][2]uint32{{40, 40}, {81, 81}}},
	{&Charset{Name: "cp866", decode: lossless(charmap.CodePage866)}, [][2]uint32{{36, 36}, {68, 68}}},
	{&Charset{Name: "cp932", decode: lossless(japanese.ShiftJIS)}, [][2]uint32{{95, 96}}},
	{&Charset{Name: "dec8", decode: undecodable}, [][2]uint32{{3, 3}, {69, 69}}},
	{&Charset{Name: "eucjpms", decode: lossless(japanese.EUCJP)}, [][2]uint32{{97, 98}}},
	{&Charset{Name: "euckr", decode: lossless(korean.EUCKR)}, [][2]uint32{{19, 19}, {85, 85}}},
	{&Charset{Name: "gb18030", decode: lossless(simplifiedchinese.GB18030)}, [][2]uint32{{248, 250}}},
	{&Charset{Name: "gb2312", decode: lossless(simplifiedchinese.GBK)}, [][2]uint32{{24, 24}, {86, 86}}},
	{&Charset{Name: "gbk", decode: lossless(simplifiedchinese.GBK)}, [][2]uint32{{28, 28}, {87, 87}}},
	{&Charset{Name: "geostd8", decode: undecodable}, [][2]uint32{{92, 93}}},
	{&Charset{Name: "greek", decode: lossless(charmap.ISO8859_7)}, [][2]uint32{{25, 25}, {70, 70}}},
	{&Charset{Name: "hebrew", decode: lossless(charmap.ISO8859_8)}, [][2]uint32{{16, 16}, {71, 71}}},
	{&Charset{Name: "hp8", decode: undecodable}, [][2]uint32{{6, 6}, {72, 72}}},
	{&Charset{Name: "keybcs2", decode: undecodable}, [][2]uint32{{37, 37}, {73, 73}}},
	{&Charset{Name: "koi8r", decode: lossless(charmap.KOI8R)}, [][2]uint32{{7, 7}, {74, 74}}},
	{&Charset{Name: "koi8u", decode: lossless(charmap.KOI8U)}, [][2]uint32{{22, 22}, {75, 75}}},
	{&Charset{Name: "latin1", decode: lossless(charmap.Windows1252)}, [][2]uint32{{5, 5}, {8, 8}, {15, 15}, {31, 31}, {47, 49}, {94, 94}}},
	{&Charset{Name: "latin2", decode: lossless(charmap.ISO8859_2)}, [][2]uint32{{2, 2}, {9, 9}, {21, 21}, {27, 27}, {77, 77}}},
	{&Charset{Name: "latin5", decode: lossless(charmap.ISO8859_9)}, [][2]uint32{{30, 30}, {78, 78}}},
	{&Charset{Name: "latin7", decode: lossless(charmap.ISO8859_13)}, [][2]uint32{{20, 20}, {41, 42}, {79, 79}}},
	{&Charset{Name: "macce", decode: undecodable}, [][2]uint32{{38, 38}, {43, 43}}},
	{&Charset{Name: "macroman", decode: lossless(charmap.Macintosh)}, [][2]uint32{{39, 39}, {53, 53}}},
	{&Charset{Name: "sjis", decode: lossless(japanese.ShiftJIS)}, [][2]uint32{{13, 13}, {88, 88}}},
	{&Charset{Name: "swe7", comma: ",", decode: undecodable}, [][2]uint32{{10, 10}, {82, 82}}},
	{&Charset{Name: "tis620", decode: lossless(charmap.Windows874)}, [][2]uint32{{18, 18}, {89, 89}}},
	{&Charset{Name: "ucs2", comma: "\x00,", decode: fromUTF16(binary.BigEndian, false)}, [][2]uint32{{35, 35}, {90, 90}, {128, 151}, {159, 159}, {640, 642}, {2560, 2815}}},
	{&Charset{Name: "ujis", decode: lossless(japanese.EUCJP)}, [][2]uint32{{12, 12}, {91, 91}}},
	{&Charset{Name: "utf16", comma: "\x00,", decode: fromUTF16(binary.BigEndian, true)}, [][2]uint32{{54, 55}, {101, 124}, {672, 674}, {2816, 3071}}},
	{&Charset{Name: "utf16le", comma: ",\x00", decode: fromUTF16(binary.LittleEndian, true)}, [][2]uint32{{56, 56}, {62, 62}}},
	{&Charset{Name: "utf32", comma: "\x00\x00\x00,", decode: fromUTF32}, [][2]uint32{{60, 61}, {160, 183}, {736, 738}, {3072, 3327}}},
	{&Charset{Name: "utf8mb3"}, [][2]uint32{{33, 33}, {76, 76}, {83, 83}, {192, 215}, {223, 223}, {576, 578}, {2048, 2303}}},
	{&Charset{Name: "utf8mb4"}, [][2]uint32{{45, 46}, {224, 247}, {255, 323}, {608, 610}, {2304, 2559}}},
}

// MariaDB numbers a NO PAD collation this far above its padded twin.
const noPadOffset = 1024

// OfCollation returns a collation's character set, or nil for an unknown number.
func OfCollation(id uint32) *Charset {
	if id/noPadOffset == 1 {
		id -= noPadOffset
	}
	for _, c := range collations {
		for _, run := range c.runs {
			if id >= run[0] && id <= run[1] {
				return c.Charset
			}
		}
	}
	return nil
}
