# One image for every Ponder command. Build it from the repository's root.
FROM python:3.11-slim AS build

WORKDIR /source
COPY . .
RUN python -m venv /opt/ponder \
    && /opt/ponder/bin/pip install --no-cache-dir --constraint ops/constraints.txt ".[bedrock,embeddings,vertex]"

FROM python:3.11-slim

# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home ponder \
    && install --directory --owner ponder /var/lib/ponder /var/cache/ponder
COPY --from=build /opt/ponder /opt/ponder

ENV PATH=/opt/ponder/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    PONDER_HOME=/var/lib/ponder \
    PONDER_CACHE=/var/cache/ponder
# Commands read ponder.toml from the working folder.
WORKDIR /etc/ponder
# A number, so that Kubernetes can tell that it is not root.
USER 10001
CMD ["ponder", "--help"]
