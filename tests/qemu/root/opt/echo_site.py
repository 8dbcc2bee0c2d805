"""https://site.test, which answers with the request's header `Token`."""

import ssl
from http.server import BaseHTTPRequestHandler, HTTPServer


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.headers.get("Token", "").encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/etc/site.pem", "/etc/site.key")
site = HTTPServer(("127.0.0.1", 443), Echo)
site.socket = tls.wrap_socket(site.socket, server_side=True)
site.serve_forever()
