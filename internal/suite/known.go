package suite

const (
	randomDraw   = "the expected values are an accident of the generator that made them"
	lossyDecoder = "decoders of a lossy format legitimately differ in rounding and chroma upsampling"
)

// knownFailures gives the reason for each of ONNX's cases that fails however it
// is run.
var knownFailures = map[string]string{
	"test_bernoulli":                 randomDraw,
	"test_bernoulli_expanded":        randomDraw,
	"test_bernoulli_double":          randomDraw,
	"test_bernoulli_double_expanded": randomDraw,
	"test_bernoulli_seed":            randomDraw,
	"test_bernoulli_seed_expanded":   randomDraw,

	"test_image_decoder_decode_jpeg_rgb":       lossyDecoder,
	"test_image_decoder_decode_jpeg_bgr":       lossyDecoder,
	"test_image_decoder_decode_jpeg_grayscale": lossyDecoder,
	"test_image_decoder_decode_webp_rgb":       lossyDecoder,
	"test_image_decoder_decode_jpeg2k_rgb":     "JPEG 2000 is not supported",

	"test_gradient_of_add":         "the Gradient operator is not supported",
	"test_gradient_of_add_and_mul": "the Gradient operator is not supported",
}
