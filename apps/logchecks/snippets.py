"""The configuration that makes each web server log the request id.

The manual has the same text for the web servers, and its tests run them.
"""

SNIPPETS = {
    "nginx": """\
log_format ucap '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
                '"$http_referer" "$http_user_agent" crawler_request_id="$http_crawler_request_id" '
                'signature_agent="$http_signature_agent" host="$host"';
access_log /var/log/nginx/access.log ucap;""",
    "apache": (
        r'LogFormat "%h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-Agent}i\" '
        "\\\n"
        r"crawler_request_id=\"%{Crawler-Request-ID}i\" signature_agent=\"%{Signature-Agent}i\" "
        r'host=\"%{Host}i\"" ucap'
        "\nCustomLog /var/log/apache2/access.log ucap"
    ),
    "caddy": "log {\n\toutput file /var/log/caddy/access.log\n}",
    "traefik": """accessLog:
  filePath: /var/log/traefik/access.log
  format: json
  fields:
    headers:
      names:
        Crawler-Request-Id: keep
        Signature-Agent: keep
        User-Agent: keep""",
    "haproxy": """option httplog
capture request header User-Agent len 256
capture request header Crawler-Request-ID len 64
capture request header Signature-Agent len 256
capture request header X-Forwarded-For len 128""",
    "fastly": (
        '%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i" '
        'crawler_request_id="%{Crawler-Request-ID}i" host="%{Host}i"'
    ),
    "modsecurity": "SecAuditEngine On\nSecAuditLogFormat JSON\nSecAuditLogParts ABFHZ",
}
