# Build from the repository root: docker build --file deploy/Dockerfile --tag street2shop .
FROM python:3.14-slim-trixie AS build
COPY . /source
RUN python -m venv /opt/street2shop \
    && /opt/street2shop/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.14-slim-trixie
RUN useradd --create-home --uid 1000 street2shop \
    && install -d -o street2shop -g street2shop /data /cache
COPY --from=build /opt/street2shop /opt/street2shop
# The first start downloads the models into /cache, which containers may share.
ENV PATH=/opt/street2shop/bin:$PATH S2S_HOME=/data S2S_CACHE=/cache HF_HOME=/cache/huggingface
USER 1000
WORKDIR /home/street2shop
VOLUME ["/data", "/cache"]
EXPOSE 8000
ENTRYPOINT ["street2shop"]
CMD ["up", "--listen=0.0.0.0"]
