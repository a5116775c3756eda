package gitsource

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// The format is in gitformat-pack(5), under "Deltified representation". go-git applies
// a delta only in memory, or else to a base that it reads from its start for each step back.

var errBadDelta = errors.New("a delta does not fit its base")

// readDeltaHeader returns the size of the result.
func readDeltaHeader(delta *bufio.Reader, baseSize int64) (int64, error) {
	from, fromErr := binary.ReadUvarint(delta)
	to, toErr := binary.ReadUvarint(delta)
	if fromErr != nil || toErr != nil || from != uint64(baseSize) || to > math.MaxInt64 {
		return 0, errBadDelta
	}
	return int64(to), nil
}

// applyDelta follows the instructions after the header.
func applyDelta(to io.Writer, delta *bufio.Reader, base *scratch, size int64) error {
	for {
		instruction, err := delta.ReadByte()
		if errors.Is(err, io.EOF) && size == 0 {
			return nil
		}
		copies, offset, length := instruction&0x80 != 0, int64(0), int64(instruction)
		if copies {
			offset, length, err = readCopy(delta, instruction)
		}
		if size -= length; err != nil || length == 0 || size < 0 {
			return errBadDelta
		}
		if copies {
			err = base.copyTo(to, offset, length)
		} else {
			_, err = io.CopyN(to, delta, length)
		}
		if err != nil {
			return err
		}
	}
}

// readCopy reads up to four bytes of an offset and three of a length: those that the instruction has a bit for.
func readCopy(delta *bufio.Reader, instruction byte) (offset, length int64, err error) {
	var fields [8]byte
	for i := 0; i < 7 && err == nil; i++ {
		if instruction&(1<<i) != 0 {
			fields[i], err = delta.ReadByte()
		}
	}
	if length = int64(binary.LittleEndian.Uint32(fields[4:])); length == 0 {
		length = 1 << 16
	}
	return int64(binary.LittleEndian.Uint32(fields[:4])), length, err
}
