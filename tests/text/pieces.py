"""What must come through a translation unchanged, by its kind."""

PIECES = {
    "links": [
        "https://example.org/en/support?id=7&x=a_b#top",
        "https://example.org/wiki/Tree_(graph)",
        "www.example.com/house",
        "example.org",
        "sales@example.co.uk",
        "@the_house",
        "#SaveTheCat",
        "192.168.0.1",
    ],
    "paths": [
        "/usr/local/share",
        "~/.config/red",
        "C:\\Users\\Public\\notes.txt",
        "src/main.py",
        "usr/local/share",
    ],
    "code": [
        "`make test`",
        "getUserName()",
        "MAX_SIZE",
        "--dry-run",
        "$HOME",
        "v2.10.3",
        "a1b2c3d",
    ],
    "placeholders": [
        *("{name}", "{{user.name}}", "{0}", "{}", "{count}", "${total}", "%{file}"),
        *("%s", "%d", "%1$d", "%(folder)s", "%.2f", "%@", "%PATH%"),
    ],
    "emoji": ["🎂", "👍🏽", "👨\u200d👩\u200d👧", "🇫🇷", "❤\ufe0f", "1\ufe0f\u20e3", "→", "™"],
    "names": ["Muñoz", "Dvořák", "Łódź", "Yıldız", "Ørsted", "Nguyễn", "Σωκράτης", "東京"],
    "numbers": [
        "5,750,000",
        "1,127",
        "3.14159",
        "9876543",
        "10³",
        "1½",
        "12/05/2021",
        "+44 20 7946 0958",
    ],
    "amounts": ["¥800", "₹45,000", "₩3.1bn", "20.50 ₴"],
}
