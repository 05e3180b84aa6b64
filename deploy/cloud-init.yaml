#cloud-config
# Put the package from `make deb` on a server of yours, and fill in its URL and its SHA-256 below.
package_update: true

write_files:
  - path: /etc/cloudidsd/config.d/site.toml
    permissions: "0600"
    content: |
      # Any program on the machine can read user data, so fetch real secrets from your cloud's store.
      #[alerts.sinks.alertmanager]
      #type = "alertmanager"
      #url = "http://alertmanager.example.com:9093"

runcmd:
  - |
    url=https://files.example.com/cloudidsd.deb
    sha256=0000000000000000000000000000000000000000000000000000000000000000
    deb=/var/cache/apt/archives/partial/cloudidsd.deb
    /usr/lib/apt/apt-helper -o Acquire::Retries=5 download-file "$url" $deb SHA256:$sha256 &&
      DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install --yes $deb &&
      rm $deb
