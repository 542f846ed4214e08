FROM python:3.11-slim-trixie

# Add what your projects need to build and test.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates curl gh git nodejs npm openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && npm install --global @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4

COPY . /src
RUN pip install --no-cache-dir uv "/src[postgres]" && rm -r /src

RUN useradd --create-home --uid 1000 dera && install --directory --owner dera /repos /run/secrets /srv/exchange
USER dera
WORKDIR /repos
EXPOSE 3000
CMD ["dera", "start", "--vps"]
