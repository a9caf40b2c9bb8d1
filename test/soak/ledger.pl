# Keeps a list of numbers in memory and on disk, and answers each request with both.
# POST /N adds N, unless a request with a higher number has come first. GET /N only reads.
# PUT /N also starts a process that takes memory until it is killed, which must not harm this one.
# It is Perl, which starts sooner than Python and makes a smaller snapshot.
use Socket;
$SIG{PIPE} = "IGNORE";
$SIG{CHLD} = sub { local ($?, $!); $? == 9 or die "a hog ended with $?" while waitpid(-1, 1) > 0 };
my ($identity, $highest, @memory, %clients) = (int rand 2**48, 0);
open my $disk, "+>>", "/root/ledger" or die $!;
socket my $server, PF_INET, SOCK_STREAM, 0 or die $!;
bind $server, pack_sockaddr_in(8000, INADDR_ANY) or die $!;
listen $server, 16 or die $!;

sub answer {
    my ($method, $number) = @_;
    exec "tail", "/dev/zero" if $method eq "PUT" && !(fork // die $!);
    if ($number > $highest) {
        $highest = $number;
        if ($method eq "POST") {
            push @memory, $number;
            syswrite $disk, "$number\n" or die $!;
        }
    }
    open my $file, "<", "/root/ledger" or die $!;
    chomp(my @disk = <$file>);
    local $" = ",";
    my $body = qq({"Identity": "$identity", "Memory": [@memory], "Disk": [@disk]});
    return "HTTP/1.1 200 OK\r\nContent-Length: " . length($body) . "\r\n\r\n$body";
}

while (1) {
    my $ready = "";
    vec($ready, $_, 1) = 1 for fileno $server, keys %clients;
    next if select($ready, undef, undef, undef) < 1;
    for my $fd (grep { vec $ready, $_, 1 } keys %clients) {
        my $client = $clients{$fd};
        if (!sysread $client->{socket}, $client->{heard}, 4096, length $client->{heard}) {
            delete $clients{$fd};
        } elsif ($client->{heard} =~ s{^(\w+) /(\d+) .*?\r\n\r\n}{}s) {
            syswrite $client->{socket}, answer($1, $2);
        }
    }
    if (vec $ready, fileno $server, 1 and accept my $socket, $server) {
        $clients{fileno $socket} = {socket => $socket, heard => ""};
    }
}
