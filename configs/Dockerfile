# Untested: no image has been built from this file yet. From the project's root:
#   docker build -f configs/Dockerfile --build-arg VERSION=0.1.0 -t srdlq:0.1.0 .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /out/usr/bin/srdlq \
      -ldflags "-s -w -X github.com/srdlq/srdlq/internal/release.version=$VERSION" ./cmd/srdlq \
    && install -d -o 65532 -g 65532 -m 0700 /out/var/lib/srdlq \
    && install -D -m 0644 /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ca-certificates.crt

FROM scratch
COPY --from=build /out /
USER 65532:65532
ENV XDG_STATE_HOME=/var/lib TMPDIR=/var/lib/srdlq PATH=/usr/bin
VOLUME /var/lib/srdlq
ENTRYPOINT ["srdlq"]
CMD ["run"]
