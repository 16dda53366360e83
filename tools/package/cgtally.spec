# `make rpm` gives the version, and the folder of the vendor tables as _tables.
Name:           cgtally
Version:        %{_version}
Release:        1%{?dist}
Summary:        Perf event counts and metrics for every cgroup
License:        MIT
Source0:        cgtally-%{version}.tar.gz
BuildRequires:  bpftool, clang >= 13, gcc, libpfm-devel, make
BuildRequires:  pkgconfig(libbpf) >= 1.0, pkgconfig(gnutls), pkgconfig(json-c), pkgconfig(libcap)
BuildRequires:  pkgconfig(libcrypt), pkgconfig(libmicrohttpd), pkgconfig(libzstd)
BuildRequires:  pkgconfig(ncursesw), pkgconfig(yaml-0.1), pkgconfig(zlib)
Recommends:     cgtally-tables, libpfm, logrotate

%global folders PREFIX=%{_prefix} LIBDIR=%{_libdir} SYSCONFDIR=%{_sysconfdir}

%description
cgtally counts perf events for all cgroups with one set of counters per CPU,
and turns the counts into metrics such as IPC. It prints them, records them,
or serves them to Prometheus. Its systemd unit is not enabled by default.

%package libs
Summary:        Library that gives the counts and metrics of every cgroup

%description libs
libcgtally gives a program the counts and metrics of every cgroup.

%package devel
Summary:        Development files of libcgtally
Requires:       cgtally-libs%{?_isa} = %{version}-%{release}

%description devel
The header and the pkg-config file of libcgtally.

%package tables
Summary:        CPU vendors' event and metric tables for cgtally
License:        GPL-2.0-only
BuildArch:      noarch

%description tables
The names, encodings and formulas that CPU vendors publish for their
performance counters, from the Linux kernel's source.

%prep
%setup -q

%build
%{?set_build_flags}
%make_build all manual %{folders}

%install
%make_install install-tables %{folders} TABLES_DIR=%{_tables}
chmod 755 %{buildroot}%{_libdir}/libcgtally.so.*.*
install -D -m 644 tools/deploy/cgtally.logrotate %{buildroot}%{_sysconfdir}/logrotate.d/cgtally

# $1 is the number of versions that stay installed.
%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
    systemctl disable --now cgtally.service || :
    # The hook would count on for a program that is gone.
    find /sys/fs/bpf/cgtally -delete 2>/dev/null || :
fi

%postun
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    [ "$1" = 0 ] || systemctl try-restart cgtally.service || :
fi

%post libs -p /sbin/ldconfig

%postun libs -p /sbin/ldconfig

%files
%license LICENSE
%doc README.md docs
%dir %{_sysconfdir}/cgtally
%config(noreplace) %{_sysconfdir}/cgtally/serve.json
%config(noreplace) %{_sysconfdir}/logrotate.d/cgtally
%{_bindir}/cgtally
%{_prefix}/lib/systemd/system/cgtally.service
%{_mandir}/man1/cgtally*
%{_datadir}/bash-completion/completions/cgtally
%{_datadir}/zsh/site-functions/_cgtally

%files libs
%license LICENSE
%{_libdir}/libcgtally.so.*

%files devel
%{_includedir}/cgtally.h
%{_libdir}/libcgtally.so
%{_libdir}/pkgconfig/libcgtally.pc

%files tables
%{_datadir}/cgtally
