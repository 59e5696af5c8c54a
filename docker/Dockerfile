FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/ucap
RUN /opt/ucap/bin/pip install --no-cache-dir --constraint /source/requirements.txt /source

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home ucap
COPY --from=build /opt/ucap /opt/ucap
ENV PATH=/opt/ucap/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/ucap
EXPOSE 8000
CMD ["ucap-portal", "serve", "--bind", "0.0.0.0:8000"]
