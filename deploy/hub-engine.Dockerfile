# Build from the repository's root: docker build -f deploy/hub-engine.Dockerfile .
ARG GO_IMAGE=golang:1.26

FROM --platform=$BUILDPLATFORM ${GO_IMAGE} AS build
ENV CGO_ENABLED=0 GOWORK=off
WORKDIR /src/services/hub-engine
COPY pkg/go.mod pkg/go.sum /src/pkg/
COPY services/hub-engine/go.mod services/hub-engine/go.sum ./
RUN go mod download
COPY pkg /src/pkg
COPY services/hub-engine ./
ARG TARGETOS TARGETARCH
ARG VERSION=dev
# The tag timetzdata puts the time zones in the binary.
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -tags timetzdata \
    -ldflags "-s -w -X github.com/nicetry/engines/pkg/engine.Version=$VERSION" -o /hub-engine ./cmd/hub-engine

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /hub-engine /
USER 65532:65532
EXPOSE 8081
HEALTHCHECK --interval=5s --timeout=5s --start-period=30s CMD ["/hub-engine", "healthcheck"]
ENTRYPOINT ["/hub-engine"]
