# Naming the driver makes a pool that cannot be made an error, not a quiet fallback.
storage:
  driver: btrfs
  pool_gb: 2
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
  user: nobody
