package decode

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"io"
	"math"
)

var errPNM = errors.New("invalid PNM image")

// pnm reads the Netpbm formats. P1, P2 and P3 hold bits, greys and colours as
// text, and P4, P5 and P6 hold them in binary.
type pnm struct {
	data                []byte // not yet read
	kind                byte   // '1' to '6'
	width, height, peak int
	err                 error
}

func openPNM(r io.Reader) *pnm {
	data, err := io.ReadAll(r)
	if err != nil || len(data) < 2 || data[1] < '1' || data[1] > '6' {
		return &pnm{err: errPNM}
	}
	p := &pnm{data: data[2:], kind: data[1], peak: 1}
	p.width, p.height = p.number(), p.number()
	if p.kind != '1' && p.kind != '4' {
		p.peak = p.number()
	}
	if p.width == 0 || p.height == 0 || p.peak == 0 || p.peak > math.MaxUint16 {
		p.err = errPNM
	}
	if p.kind >= '4' {
		p.byte() // one white space ends the header
	}
	return p
}

func (p *pnm) byte() int {
	if len(p.data) == 0 {
		p.err = errPNM
		return 0
	}
	b := p.data[0]
	p.data = p.data[1:]
	return int(b)
}

// digits skips white space and comments, and reads a decimal number of at most
// so many digits.
func (p *pnm) digits(most int) int {
	for p.data = bytes.TrimLeft(p.data, " \t\r\n\v\f"); len(p.data) > 0 && p.data[0] == '#'; p.data = bytes.TrimLeft(p.data, " \t\r\n\v\f") {
		_, p.data, _ = bytes.Cut(p.data, []byte{'\n'})
	}
	n, count := 0, 0
	for ; count < most && len(p.data) > 0 && p.data[0] >= '0' && p.data[0] <= '9'; count++ {
		n = 10*n + p.byte() - '0'
	}
	if count == 0 {
		p.err = errPNM
	}
	return n
}

func (p *pnm) number() int { return p.digits(9) }

// sample returns the next level, in a column. Of bits, one is black.
func (p *pnm) sample(x int) uint8 {
	var level int
	switch {
	case p.kind == '1':
		level = 1 - p.digits(1)
	case p.kind == '4' && len(p.data) > 0:
		if level = int(^p.data[0]) >> (7 - x%8) & 1; x%8 == 7 || x == p.width-1 {
			p.byte()
		}
	case p.kind < '4':
		level = p.number()
	case p.peak > math.MaxUint8:
		level = p.byte()<<8 | p.byte()
	default:
		level = p.byte()
	}
	if level < 0 || level > p.peak {
		p.err = errPNM
	}
	return uint8((level*255 + p.peak/2) / p.peak)
}

func measurePNM(r io.Reader) (image.Config, error) {
	p := openPNM(r)
	return image.Config{Width: p.width, Height: p.height}, p.err
}

func decodePNM(r io.Reader) (image.Image, error) {
	p := openPNM(r)
	img := image.NewNRGBA(image.Rect(0, 0, p.width, p.height))
	for i := 0; i < p.width*p.height && p.err == nil; i++ {
		x := i % p.width
		level := p.sample(x)
		c := color.NRGBA{R: level, G: level, B: level, A: 255}
		if p.kind == '3' || p.kind == '6' {
			c.G, c.B = p.sample(x), p.sample(x)
		}
		img.SetNRGBA(x, i/p.width, c)
	}
	return img, p.err
}
