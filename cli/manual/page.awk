# Turns a help text into a man page. The text is a usage line, a summary, more lines about the
# operands, an empty line, and then indented options or commands.

function roff(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    return "\\&" text
}

function section(title) {
    if (title != current) {
        print ".SH " title
    }
    current = title
}

NR == 1 {
    usage = substr($0, length("Usage: ") + 1)
    next
}

NR == 2 {
    summary = tolower(substr($0, 1, 1)) substr($0, 2, length($0) - 2)
    print ".TH " toupper(name) " 1 \"\" \"" version "\""
    section("NAME")
    print name " \\- " roff(summary)
    section("SYNOPSIS")
    print roff(usage)
    section("DESCRIPTION")
}

match($0, /^ +(-., )?--[a-z0-9-]+( [A-Z][A-Za-z:.]* )?/) {
    option = substr($0, 1, RLENGTH)
    meaning = substr($0, RLENGTH + 1)
    gsub(/^ +| +$/, "", option)
    sub(/^ +/, "", meaning)
    section("OPTIONS")
    print ".TP\n\\fB" roff(option) "\\fR\n" roff(meaning)
    next
}

/^  / {
    command = $1
    sub(/^ +[^ ]+ +/, "")
    section("COMMANDS")
    print ".TP\n.BR lanewise\\-" command " (1)\n" roff($0)
    next
}

{
    print ($0 == "" ? ".PP" : roff($0))
}

END {
    section("SEE ALSO")
    if (name != "lanewise") {
        print ".BR lanewise (1)\n.PP"
    }
    print "The file formats and exit statuses are in docs/command\\-line.md, which comes with the"
    print "source and is installed under share/doc/lanewise."
}
