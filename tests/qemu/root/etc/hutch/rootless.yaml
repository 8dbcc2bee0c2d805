storage:
  reserve_mb: 128
defaults:
  processes: 64
  timeout_s: 3600
network:
  allow_private:
    - cidr: 127.0.0.1
      ports: [443]
  ca_certificates: /etc/site.pem
local:
  enabled: true
