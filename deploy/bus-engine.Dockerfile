# Build from the repository's root: docker build -f deploy/bus-engine.Dockerfile .
ARG GO_IMAGE=golang:1.26

FROM --platform=$BUILDPLATFORM ${GO_IMAGE} AS build
ENV CGO_ENABLED=0 GOWORK=off
WORKDIR /src/services/bus-engine
COPY pkg/go.mod pkg/go.sum /src/pkg/
COPY services/bus-engine/go.mod services/bus-engine/go.sum ./
RUN go mod download
COPY pkg /src/pkg
COPY services/bus-engine ./
ARG TARGETOS TARGETARCH
ARG VERSION=dev
# The tag timetzdata puts the time zones in the binary.
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -tags timetzdata \
    -ldflags "-s -w -X github.com/nicetry/engines/pkg/engine.Version=$VERSION" -o /bus-engine ./cmd/bus-engine

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /bus-engine /
USER 65532:65532
EXPOSE 8080
HEALTHCHECK --interval=5s --timeout=5s --start-period=30s CMD ["/bus-engine", "healthcheck"]
ENTRYPOINT ["/bus-engine"]
