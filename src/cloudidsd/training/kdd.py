"""Facts about the KDD Cup 1999 and NSL-KDD data sets."""

from cloudidsd.features.catalog import KDD_COLUMNS, KDD_FEATURES

HEADER_FEATURES = tuple(feature.name for feature in KDD_FEATURES)
COLUMNS = KDD_COLUMNS

# Authors differ on httptunnel (also r2l) and worm (also dos).
_ATTACKS = {
    "dos": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "r2l": "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy warezclient "
    "warezmaster worm xlock xsnoop",
    "u2r": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
}
CATEGORY_OF_ATTACK = {name: category for category, names in _ATTACKS.items() for name in names.split()}

CREDITS = (
    "KDD Cup 1999: Stolfo, Fan, Lee, Prodromidis and Chan; UCI Machine Learning Repository, "
    "doi:10.24432/C51C7N",
    "NSL-KDD: Tavallaee, Bagheri, Lu and Ghorbani, A Detailed Analysis of the KDD CUP 99 Data Set, "
    "IEEE CISDA 2009",
)
