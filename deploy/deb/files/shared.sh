units="@UNITS@"
optional_units="@OPTIONAL_UNITS@"
config=/etc/cloudidsd/config.toml
kept_config=$config.before-package

has_systemd() {
    [ -d /run/systemd/system ]
}

# The service and its data are install.sh's until postinst has taken over.
script_has_the_service() {
    grep -qs 'cloudidsd service install. replaces this file' /etc/systemd/system/cloudidsd.service
}

restore_config() {
    [ ! -e "$kept_config" ] || mv "$kept_config" "$config"
}
