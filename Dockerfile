FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/plait ./cmd/plait && mkdir /out/data

FROM scratch
COPY --from=build /out/plait /plait
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
ENV PLAIT_DATA=/data PLAIT_LISTEN=0.0.0.0:7475 PLAIT_CLUSTER_LISTEN=0.0.0.0:7575
VOLUME /data
EXPOSE 7475 7575 7575/udp 7576
ENTRYPOINT ["/plait"]
CMD ["serve"]
