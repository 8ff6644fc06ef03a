# From the project's root: docker build -f packaging/Dockerfile -t millrace .
FROM debian:12 AS build
COPY . /millrace
RUN rm -rf /millrace/build && /millrace/dev package

FROM debian:12-slim
COPY --from=build /millrace/build/release/millrace_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/millrace_*.deb \
    && rm -rf /tmp/millrace_*.deb /var/lib/apt/lists/*
USER millrace
WORKDIR /var/lib/millrace
ENTRYPOINT ["millrace"]
CMD ["run", "/etc/millrace"]
