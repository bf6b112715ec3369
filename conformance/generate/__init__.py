"""Makes the cases in conformance/testdata. Run `python -m conformance.generate` from the root."""
