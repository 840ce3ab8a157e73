FROM --platform=$BUILDPLATFORM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
COPY LICENSE deploy/licenses.sh ./
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
        -ldflags "-s -w -X github.com/weirhq/weir/internal/cli.release=$VERSION" -o /out/weir ./cmd/weir \
    && sh licenses.sh "$TARGETOS-$TARGETARCH" > /out/LICENSES.txt

FROM alpine:3.22
RUN install -d -o 65532 -g 65532 -m 700 /data
COPY --from=build /out/weir /usr/local/bin/weir
COPY --from=build /out/LICENSES.txt /usr/share/doc/weir/
COPY --chmod=755 deploy/docker/entrypoint.sh /usr/local/bin/entrypoint.sh
# Weir reads weir.yaml from here, if there is one.
WORKDIR /etc/weir
ENV WEIR_DATA=/data WEIR_LISTEN=:7480 WEIR_ADMIN_LISTEN=:7481
USER 65532:65532
VOLUME /data
EXPOSE 7480 7481
HEALTHCHECK --interval=10s --timeout=5s CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:7481/readyz"]
ENTRYPOINT ["entrypoint.sh"]
CMD ["serve"]
