# docker build -t hermes-testkit .
# docker run --rm -p 127.0.0.1:8080:8080 -e HERMES_TESTKIT_MOCK_TOKENS=TOKEN=acme/ann hermes-testkit
ARG BASE=python:3.13-slim
FROM ${BASE}
COPY . /src
RUN python -m pip install --no-cache-dir /src && rm -r /src
USER 65534:65534
WORKDIR /tmp
EXPOSE 8080
# Inside a container the mock listens on every address, so it does not start without a token.
ENTRYPOINT ["hermes-testkit", "mock", "--host", "0.0.0.0", "--port", "8080"]
