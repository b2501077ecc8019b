FROM python:3.13-slim
RUN command -v pytest || pip install pytest==8.4.1
WORKDIR /app
