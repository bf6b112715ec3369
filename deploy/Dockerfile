# From the repository's root:  docker build -f deploy/Dockerfile -t onnxrun .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# Without the GPU back ends the binary is static, and needs nothing around it.
RUN CGO_ENABLED=0 go build -trimpath -tags nogpu -ldflags=-s -o /onnxrun ./cmd/onnxrun

FROM scratch
COPY --from=build /onnxrun /onnxrun
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/onnxrun"]
CMD ["serve", "model=/mnt/models/model.onnx", "--listen", ":8080"]
