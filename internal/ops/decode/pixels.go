package decode

import (
	"image"
	"image/color"
	"io"

	"golang.org/x/image/webp"
)

// videoRange is an image whose luma runs from 16 to 235, as a lossy WebP's does.
// The standard library takes every YCbCr image to have JPEG's full range.
type videoRange struct{ *image.YCbCr }

func decodeWebP(r io.Reader) (image.Image, error) {
	img, err := webp.Decode(r)
	switch img := img.(type) {
	case *image.YCbCr:
		return videoRange{img}, err
	case *image.NYCbCrA:
		return videoRange{&img.YCbCr}, err
	}
	return img, err
}

// pixels returns a reader of an image's colours, not multiplied by alpha.
func pixels(img image.Image) func(x, y int) (r, g, b uint8) {
	switch img := img.(type) {
	case *image.YCbCr:
		at := smooth(img)
		return func(x, y int) (r, g, b uint8) { return toRGB(at(x, y)) }
	case videoRange:
		at := smooth(img.YCbCr)
		return func(x, y int) (r, g, b uint8) {
			luma, cb, cr := at(x, y)
			return toRGB((luma-16)*255/219, cb*255/224, cr*255/224)
		}
	}
	return func(x, y int) (r, g, b uint8) {
		c := img.At(x, y)
		if deep, ok := c.(color.NRGBA64); ok {
			return uint8(deep.R >> 8), uint8(deep.G >> 8), uint8(deep.B >> 8)
		}
		p := color.NRGBAModel.Convert(c).(color.NRGBA)
		return p.R, p.G, p.B
	}
}

// toRGB applies BT.601's matrix.
func toRGB(luma, cb, cr float64) (r, g, b uint8) {
	level := func(x float64) uint8 { return uint8(min(max(x+0.5, 0), 255)) }
	return level(luma + 1.402*cr), level(luma - 0.344136*cb - 0.714136*cr), level(luma + 1.772*cb)
}

// smooth returns a reader of luma and centred chroma. Chroma at half resolution
// is interpolated as the spec says, from 3/4 of the nearest sample and 1/4 of the
// next. Chroma at a quarter is repeated.
func smooth(img *image.YCbCr) func(x, y int) (luma, cb, cr float64) {
	ratio := img.SubsampleRatio
	halfX := ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio422
	halfY := ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio440
	neighbour := func(i, end int, half bool) int {
		if !half {
			return i
		}
		return min(max(i+2*(i&1)-1, 0), end-1)
	}
	return func(x, y int) (luma, cb, cr float64) {
		nx, ny := neighbour(x, img.Rect.Max.X, halfX), neighbour(y, img.Rect.Max.Y, halfY)
		near, across, down, far := img.COffset(x, y), img.COffset(nx, y), img.COffset(x, ny), img.COffset(nx, ny)
		blend := func(plane []uint8) float64 {
			return float64((9*int(plane[near])+3*int(plane[across])+3*int(plane[down])+int(plane[far])+8)/16 - 128)
		}
		return float64(img.Y[img.YOffset(x, y)]), blend(img.Cb), blend(img.Cr)
	}
}
