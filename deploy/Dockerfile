# From the top of the checkout: docker build -f deploy/Dockerfile -t preface .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=dev
# timetzdata lets TZ set the zone of a template's `now` in an image with no zone files.
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -tags timetzdata \
    -ldflags "-s -w -X main.version=$VERSION" -o /out/preface . && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/preface /preface
COPY --from=build --chown=65532:65532 /out/data /data
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
# Loopback cannot be reached from outside a container.
ENV PREFACE_LISTEN=:8484
ENV PREFACE_ADMIN=:8485
ENV PREFACE_DATA=/data
# SQLite needs somewhere for scratch files, and nothing else here is writable.
ENV TMPDIR=/data
VOLUME /data
EXPOSE 8484 8485
HEALTHCHECK --interval=10s CMD ["/preface", "health"]
ENTRYPOINT ["/preface"]
CMD ["serve"]
