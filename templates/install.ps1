<#
.SYNOPSIS
Installs a release for this Windows machine. Written by crossdock.
.PARAMETER Version
The version to install. Default: the latest.
.PARAMETER Channel
Install from a channel, such as nightly.
.PARAMETER Plugin
Install this plugin in place of the project itself.
.PARAMETER InstallRoot
Programs land in its bin folder. Default: the project's usual folder.
.PARAMETER BaseUrl
The URL or folder that holds the releases.
.PARAMETER Target
Install for another machine than this one, as os/arch.
.PARAMETER NoEditPath
Leave your PATH alone.
.PARAMETER Silent
Print only warnings and errors.
#>
[CmdletBinding(PositionalBinding = $false)]
param(
    [string]$Version,
    [string]$Channel,
    [string]$Plugin,
    [Alias('install-root')][string]$InstallRoot,
    [Alias('base-url')][string]$BaseUrl,
    [string]$Target,
    [Alias('no-edit-path', 'NoModifyPath')][switch]$NoEditPath,
    [switch]$Silent
)

# One block, so that `irm | iex` leaves the session's settings alone and a cut-off script does nothing.
# It keeps to what Windows PowerShell 5.1 has.
& {
    param($scriptFile)
    $ErrorActionPreference = 'Stop'
    $ProgressPreference = 'SilentlyContinue'
    $project = {{ project | powershell }}
    $mainArchive = {{ archive | powershell }}
    # In a version that lacks the project's main archive, another one stands in for it.
    $isMain = {{ is_main | powershell }}
    $defaultUrl = {{ base_url | powershell }}
    # A line for each folder that the programs may go to: VARIABLE/PATH, or a full path.
    $folders = {{ folders | powershell }}
    $latestFile = {{ latest_file | powershell }}
    $ownVersion = {{ version | powershell }}
    # `publish` fills this in for the copy in a channel.
    $ownChannel = ''
    $onWindows = [Environment]::OSVersion.Platform -eq 'Win32NT'

    function Say($text) { if (-not $Silent) { Write-Host $text } }

    function Warn($text) { [Console]::Error.WriteLine("warning: $text") }

    # Not Get-FileHash, which 5.1 can't find when it is started from PowerShell 7.
    function Get-Digest($path) {
        $stream = [IO.File]::OpenRead($path)
        try { $hash = [Security.Cryptography.SHA256]::Create().ComputeHash($stream) } finally { $stream.Dispose() }
        [BitConverter]::ToString($hash).Replace('-', '').ToLowerInvariant()
    }

    # Exit status 1: the install failed; 2: bad usage; 3: this machine lacks a tool.
    function Fail($text, $status = 1) {
        $failure = New-Object Exception $text
        $failure.Data['status'] = $status
        throw $failure
    }

    function Assert-Word($what, $text) {
        if ($text -and $text -notmatch '^[A-Za-z0-9_][A-Za-z0-9._+-]*\z') { Fail "'$text' is not a $what" 2 }
    }

    function Get-Platform {
        $names = @{ x86_64 = 'amd64'; x64 = 'amd64'; aarch64 = 'arm64'; x86 = '386' }
        if ($Target) {
            $os, $arch = $Target.ToLowerInvariant() -split '[/-]', 2
        } else {
            # An emulated process is told that the machine is AMD64 or x86. The registry is not fooled.
            $key = 'HKLM:\SYSTEM\CurrentControlSet\Control\Session Manager\Environment'
            $arch = try { (Get-ItemProperty -LiteralPath $key).PROCESSOR_ARCHITECTURE } catch { $null }
            $arch = @($arch, $env:PROCESSOR_ARCHITEW6432, $env:PROCESSOR_ARCHITECTURE) | Where-Object { $_ } | Select-Object -First 1
            if (-not $arch) { Fail "this installer is for Windows; use $project-install.sh, or give -Target" 2 }
            $os, $arch = 'windows', $arch.ToLowerInvariant()
        }
        if ($arch -and $names[$arch]) { $arch = $names[$arch] }
        "$os/$arch"
    }

    function Get-File($name, $of, $to = (Join-Path $work 'fetched')) {
        $source = $base.Replace('{version}', "$of") + "/$name"
        for ($try = 1; ; $try++) {
            try {
                if ($source -notmatch '://') {
                    [IO.File]::Copy($source, $to, $true)
                } else {
                    # Unlike Invoke-WebRequest, this takes any character in the file's path.
                    (New-Object Net.WebClient).DownloadFile($source.Replace('+', '%2B'), $to)
                }
                return $to
            } catch {
                $cause = $_.Exception.InnerException
                if (-not $cause) { $cause = $_.Exception }
                $final = $source -notmatch '://' -or ($cause.Response -and [int]$cause.Response.StatusCode -lt 500)
                if ($final -or $try -eq 3) { Fail "cannot download $name from $($base -replace '//[^/]*@', '//'): $($cause.Message)" }
                Start-Sleep -Seconds $try
            }
        }
    }

    function Get-Json($name, $of) {
        $text = [IO.File]::ReadAllText((Get-File $name $of))
        try { $text | ConvertFrom-Json } catch { Fail "$name is damaged" }
    }

    # The manifest of the wanted version of a project.
    function Get-Release($of) {
        $found = $wanted
        # A forge has a folder for each version, and no file that names the latest.
        if (-not $found -and $base.Contains('{version}')) { $found = $ownVersion }
        try {
            if (-not $found) {
                $latest = if ($of -eq $project) { $latestFile } else { "$of-latest-version" }
                $found = [IO.File]::ReadAllText((Get-File $latest)).Trim()
                if ($found -notmatch '^[0-9][A-Za-z0-9.+-]*$') { Fail "$latest does not hold a version" }
            }
            Get-Json "$of-$found-manifest.json" $found
        } catch {
            # A dist folder holds one version, under a plain name.
            $plain = try { Get-Json 'manifest.json' $found } catch { $null }
            if ($plain.project -ne $of -or ($found -and $plain.version -ne $found)) { throw }
            $plain
        }
    }

    function Get-Names($release) {
        $release.artifacts | Where-Object { $_.archive } | ForEach-Object { $_.archive.name } | Select-Object -Unique
    }

    # The archive with this name, else the version's own main one, else the first of those with the shortest.
    function Select-Main($release, $name) {
        $names = @(Get-Names $release)
        if (-not $names) { Fail 'the manifest is damaged, or lists no archive' }
        $main = if ($release.installers_archive) { $release.installers_archive } else { $release.project }
        foreach ($choice in $name, $main) { if ($names -contains $choice) { return $choice } }
        $least = ($names | Measure-Object -Property Length -Minimum).Minimum
        @($names | Where-Object { $_.Length -eq $least })[0]
    }

    # The manifest, and the name of the archive to install from it.
    function Find-Release {
        if (-not $Plugin) {
            $release = try { Get-Release $project } catch { Fail "$($_.Exception.Message)$(Get-OtherVersions $project $wanted)" }
            if (-not $isMain -and @(Get-Names $release) -notcontains $mainArchive) {
                Fail "$project $($release.version) has no $mainArchive; name another version with -Version"
            }
            return $release, (Select-Main $release $mainArchive)
        }
        try {
            $release = Get-Release $project
            $names = @(Get-Names $release)
            $fitting = @($names | Where-Object { $_ -eq $Plugin })
            if (-not $fitting) { $fitting = @($names | Where-Object { $_.EndsWith("-$Plugin") }) }
            if ($fitting.Count -eq 1) { return $release, $fitting[0] }
            $problem = "$project $($release.version) has no one plugin named '$Plugin'; it has: $names"
        } catch { $problem = $_.Exception.Message }
        # A plugin may be a project of its own, with its own versions, in the same folder.
        $release = try { Get-Release $Plugin } catch { Fail $problem }
        $release, (Select-Main $release $Plugin)
    }

    function Get-OtherVersions($of, $except) {
        $index = try { Get-Json "$of-index.json" $except } catch { return '' }
        $others = @($index.versions | Where-Object { $_.targets -contains $platform -and -not $_.yanked -and $_.version -ne $except })
        if ($others) { "`nversions with $platform, for -Version: $($others.version)" } else { "`nno other version has $platform" }
    }

    function Select-Artifact($release, $name) {
        $built = @($release.artifacts | Where-Object { $_.archive.name -eq $name })
        $artifact = $built | Where-Object { $_.target -eq $platform } | Select-Object -First 1
        if ($artifact) { return $artifact }
        $lacking = "$name $($release.version) has no build for $platform"
        $others = Get-OtherVersions $release.project $release.version
        $artifact = $built | Where-Object { $_.target -eq 'windows/amd64' } | Select-Object -First 1
        # Windows 10 on ARM emulates x86 only.
        $emulates = -not $onWindows -or [Environment]::OSVersion.Version.Build -ge 21277
        if ($Target -or $platform -ne 'windows/arm64' -or -not $artifact -or -not $emulates) {
            Fail "$lacking; it has: $($built.target)$others"
        }
        Warn "$lacking; installing windows/amd64, which runs under x64 emulation$others"
        $artifact
    }

    function Expand-Download($artifact, $download, $to) {
        $null = [IO.Directory]::CreateDirectory($to)
        if ($artifact.archive.format -eq 'zip') {
            Add-Type -AssemblyName System.IO.Compression.FileSystem
            [IO.Compression.ZipFile]::ExtractToDirectory($download, $to)
        } elseif ($artifact.archive.format -eq 'binary') {
            # A bare program is published under a longer name than its own.
            $program = $artifact.archive.binaries[0]
            Assert-Word "program's name" $program.name
            $program.path = $program.name + $(if ($artifact.target -like 'windows/*') { '.exe' })
            Move-File $download (Join-Path $to $program.path)
        } else {
            # Git's tar, which may come first on PATH, reads C: as a host's name.
            $tar = if ($onWindows) { Join-Path $env:SystemRoot 'System32\tar.exe' } else { 'tar' }
            if (-not (Get-Command $tar -ErrorAction SilentlyContinue)) { Fail "this needs tar, to unpack $($artifact.name)" 3 }
            & $tar -xf $download -C $to
            if ($LASTEXITCODE) { Fail "this machine's tar cannot unpack $($artifact.name)" 3 }
            # The files behind a link to a folder would be moved as if they were the archive's.
            $link = Get-ChildItem -LiteralPath $to -Recurse -Force -Attributes Directory+ReparsePoint | Select-Object -First 1
            if ($link) { Fail "$($artifact.name) holds $($link.Name), a link to a folder; nothing was installed" }
        }
    }

    function Move-File($from, $to) {
        $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($to))
        [IO.File]::Move($from, $to)
    }

    # The archive's own folder in the root. Another project may have an archive of the same name,
    # whose files are not this one's to remove.
    function Get-Share {
        $owner, $apart = "$root/share/$name/.project", "share/$name.$($release.project)"
        $isTaken = [IO.File]::Exists($owner) -and [IO.File]::ReadAllText($owner).Trim() -cne $release.project
        if ($isTaken -or [IO.Directory]::Exists("$root/$apart")) { $apart } else { "share/$name" }
    }

    # Maps each file's place in the root to where it lies now.
    function Get-Layout($artifact, $folder, $share) {
        $paths = @([IO.Directory]::GetFiles($folder, '*', 'AllDirectories') | ForEach-Object { $_.Substring($folder.Length + 1).Replace('\', '/') })
        $programs = @($artifact.archive.binaries | ForEach-Object { $_.path })
        foreach ($program in $programs) { if ($paths -notcontains $program) { Fail "$($artifact.name) lacks $program" } }
        # A release that another tool made may not list its programs.
        if (-not $programs) { $programs = @($paths -like '*.exe') }
        if (-not $programs) { Fail "$($artifact.name) holds no program" }
        $beside = $programs[0] -replace '[^/]*$'
        $above = $beside -replace '[^/]*/$'
        $layout = [ordered]@{}
        foreach ($path in $paths) {
            $place = if ($path.StartsWith($above)) { $path.Substring($above.Length) } else { $path }
            if ($path.StartsWith($beside)) { $place = 'bin/' + $path.Substring($beside.Length) }
            elseif (-not $path.StartsWith($above) -or -not $place.Contains('/')) { $place = "$share/$place" }
            if ($place -cmatch '^bin/(README|LICEN[CS]E|COPYING|NOTICE|CHANGELOG|docs?/|man/|completions/)') { $place = "$share/$($place.Substring(4))" }
            if ($isFlat) { $place = $place -replace '^bin/' }
            if ($isPlugin) { $place = $path }
            $layout[$place] = Join-Path $folder $path
            if ($programs -contains $path) { $null = $commands.Add($place) }
        }
        $layout
    }

    # The lines of each archive's list of this name.
    function Get-Lists($list) {
        if (-not [IO.Directory]::Exists("$root/share")) { return }
        [IO.Directory]::GetDirectories("$root/share") | Where-Object { [IO.File]::Exists("$_/$list") } |
            ForEach-Object { [IO.File]::ReadAllLines("$_/$list") }
    }

    function Test-Link($path) { [IO.File]::GetAttributes($path) -band [IO.FileAttributes]::ReparsePoint }

    # Whether a file in the root was edited since an installer put it there, or none did.
    function Test-Users($place) {
        if (-not [IO.File]::Exists("$root/$place") -or $known -contains "$(Get-Digest "$root/$place") $place") { return $false }
        if (-not [IO.Directory]::Exists("$root/share")) { return $true }
        # A receipt without digests is younger than the files that came with it.
        -not ([IO.Directory]::GetDirectories("$root/share") | Where-Object {
                [IO.File]::Exists("$_/.installed") -and -not [IO.File]::Exists("$_/.digests") -and
                [IO.File]::ReadAllLines("$_/.installed") -contains $place -and
                [IO.File]::GetLastWriteTimeUtc("$root/$place") -le [IO.File]::GetLastWriteTimeUtc("$_/.installed")
            })
    }

    # Whether this version's file must be in place even where the user has another of that name.
    function Test-MustBeOurs($place, $share) {
        if ($isPlugin -or $commands -contains $place -or $place -match '^(bin/)?lib(exec)?/|\.(exe|dll|cmd|bat|ps1)$') { return $true }
        if ($place -match '^(bin/)?etc/|\.(conf|cfg|ini|json|toml|ya?ml)$') { return $false }
        $isBesidePrograms = if ($isFlat) { $place -notmatch '^share/' } else { $place -match '^bin/' }
        # Without a receipt, another installer put it there.
        $isBesidePrograms -or -not [IO.File]::Exists("$root/$share/.installed")
    }

    function Get-Spare($place) {
        $spare = $place
        for ($number = 1; (Test-Users $spare) -or [IO.Directory]::Exists("$root/$spare"); $number++) { $spare = "$place.$number" }
        $spare
    }

    # Changes the layout so that no file of the user's is lost, and adds the archive's lists.
    # Returns the files of the previous version that may go.
    function Protect-Files($layout, $share) {
        $known = @(Get-Lists '.digests')
        $receipt, $digests = @($layout.Keys), @()
        foreach ($place in @($layout.Keys)) {
            $new = Get-Digest $layout[$place]
            $digests += "$new $place"
            # A link of the user's, as to a folder of their settings, reads like the file that it replaced.
            $isUsersLink = [IO.File]::Exists("$root/$place") -and (Test-Link "$root/$place") -and -not (Test-Link $layout[$place])
            if (-not $isUsersLink -and (-not (Test-Users $place) -or (Get-Digest "$root/$place") -eq $new)) { continue }
            if (Test-MustBeOurs $place $share) {
                $spare = Get-Spare "$place.saved"
                $layout[$spare] = "$work/saved$($layout.Count)"
                [IO.File]::Copy("$root/$place", $layout[$spare])
                $null = $notes.Add("your $root/$place is kept as $spare")
            } else {
                $spare = Get-Spare "$place.new"
                $layout[$spare] = $layout[$place]
                $layout.Remove($place)
                $receipt += $spare
                $digests += "$new $spare"
                $null = $notes.Add("your $root/$place is kept; this version's is $spare")
            }
        }
        $receipt += "$share/.project", "$share/.digests"
        foreach ($list in @(@('.project', $release.project), @('.digests', $digests), @('.installed', $receipt))) {
            $layout["$share/$($list[0])"] = "$work/$($list[0])"
            [IO.File]::WriteAllText("$work/$($list[0])", ($list[1] -join "`n") + "`n")
        }
        if (-not [IO.File]::Exists("$root/$share/.installed")) { return }
        foreach ($place in [IO.File]::ReadAllLines("$root/$share/.installed")) {
            if ($receipt -contains $place) { continue }
            if (Test-Users $place) { $null = $notes.Add("your $root/$place is kept, though this version has no such file") } else { $place }
        }
    }

    function Remove-EmptyFolders($path) {
        if ([IO.Directory]::Exists($path) -and -not (Test-Link $path) -and -not [IO.Directory]::GetFiles($path, '*', 'AllDirectories')) {
            [IO.Directory]::Delete($path, $true)
        }
    }

    # Renames each file into place, and on any failure puts the old ones back. Windows lets a
    # running program be renamed, though not overwritten.
    function Install-Files($layout, $share) {
        $before = Protect-Files $layout $share
        $moves = New-Object Collections.Stack
        try {
            # The previous version may have a file where this one has a folder, or the reverse.
            foreach ($place in $before) {
                $clashes = $layout.Keys | Where-Object { $_.StartsWith("$place/") -or $place.StartsWith("$_/") }
                if ($clashes -and [IO.File]::Exists("$root/$place")) {
                    Move-File "$root/$place" "$work/aside/$place"
                    $moves.Push(@("$work/aside/$place", "$root/$place"))
                }
            }
            foreach ($place in $layout.Keys) {
                Remove-EmptyFolders "$root/$place"
                if ([IO.Directory]::Exists("$root/$place")) { Fail "$root/$place is a folder; move it away and run this again" }
                if ([IO.File]::Exists("$root/$place")) {
                    Move-File "$root/$place" "$work/old/$place"
                    $moves.Push(@("$work/old/$place", "$root/$place"))
                }
                Move-File $layout[$place] "$root/$place"
                $moves.Push(@("$root/$place", $layout[$place]))
            }
            $moves.Clear()
        } finally {
            foreach ($move in $moves) {
                Remove-EmptyFolders $move[1]
                Move-File $move[0] $move[1]
            }
        }
        # What the previous version installed, and nothing installed here still has.
        $kept = Get-Lists '.installed'
        foreach ($place in $before) {
            if ($kept -notcontains $place -and [IO.File]::Exists("$root/$place")) { Move-File "$root/$place" "$work/old/$place" }
        }
    }

    function Add-ToPath($bin) {
        if ($NoEditPath -or $Target -or -not $onWindows) { Say "Add $bin to your PATH."; return }
        if ($env:GITHUB_PATH) { [IO.File]::AppendAllText($env:GITHUB_PATH, "$bin`n") }
        # Read and written raw, so that entries like %USERPROFILE%\bin stay as they are.
        $key = [Microsoft.Win32.Registry]::CurrentUser.CreateSubKey('Environment')
        $entries = @($key.GetValue('Path', '', 'DoNotExpandEnvironmentNames') -split ';' -ne '')
        if ($entries -notcontains $bin) {
            $key.SetValue('Path', ((@($bin) + $entries) -join ';'), 'ExpandString')
            # Removing a variable through .NET tells Explorer to read them all again.
            [Environment]::SetEnvironmentVariable([Guid]::NewGuid().ToString(), $null, 'User')
            Say "Added $bin to your PATH."
        }
        if (($env:Path -split ';') -notcontains $bin) { $env:Path = "$bin;$env:Path" }
    }

    function Get-UsualFolder {
        foreach ($line in @($folders -split "`n" -ne '') + "HOME/.$project/bin") {
            $variable, $rest = $line -split '/', 2
            $start = if ($variable -eq 'HOME') { $HOME } elseif ($variable) { [Environment]::GetEnvironmentVariable($variable) } elseif (-not $onWindows) { '/' }
            if ($start) { return [IO.Path]::Combine($start, $rest).TrimEnd('/', '\') }
        }
    }

    function Get-FullPath($path) { $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($path) }

    $work = $null
    try {
        $wanted = $Version -replace '^(v|latest$)'
        Assert-Word 'version' $wanted
        Assert-Word 'channel' $Channel
        Assert-Word "plugin's name" $Plugin.Replace(' ', '_')
        $base = if ($BaseUrl) { $BaseUrl } elseif ($defaultUrl) { $defaultUrl } elseif ($scriptFile) { [IO.Path]::GetDirectoryName($scriptFile) }
        if (-not $base) { Fail 'say where the releases are, with -BaseUrl' 2 }
        if (-not $Channel -and $base -eq $defaultUrl -and -not $base.Contains('{version}')) { $Channel = $ownChannel }
        if ($base -like 'file://*') { $base = ([Uri]$base).LocalPath }
        if ($base -notmatch '://') { $base = Get-FullPath $base }
        $base = $base.TrimEnd('/', '\')
        if ($Channel -and $base.Contains('{version}')) { Fail "a forge has no channels; give the URL of one release's files with -BaseUrl" 2 }
        if ($Channel) { $base += "/channels/$Channel" }
        $platform = Get-Platform
        # Windows PowerShell may still default to TLS 1.0. Zero leaves the choice to the system.
        if ([int][Net.ServicePointManager]::SecurityProtocol) { [Net.ServicePointManager]::SecurityProtocol += 3072 -band -bnot [int][Net.ServicePointManager]::SecurityProtocol }
        $bin = Get-FullPath $(if ($InstallRoot) { Join-Path (Get-FullPath $InstallRoot) 'bin' } else { Get-UsualFolder })
        $isFlat = [IO.Path]::GetFileName($bin) -ne 'bin'
        $root = if ($isFlat) { $bin } else { [IO.Path]::GetDirectoryName($bin) }
        # Inside the root, so that the swap is renames within one volume.
        $work = [IO.Directory]::CreateDirectory((Join-Path $root ".install.$([IO.Path]::GetRandomFileName())")).FullName

        $release, $name = Find-Release
        if ($name -match '^[.-]|[/\\:]') { Fail "'$name' is not a plugin's name" 2 }
        if ($wanted -or $base.Contains('{version}')) {
            $note = try { [IO.File]::ReadAllText((Get-File "$($release.project)-$($release.version)-yanked.txt" $release.version)) } catch { '' }
            if ($note.Contains('was yanked')) { Warn "$($release.project) $($release.version) is yanked: its makers have withdrawn it" }
        }
        $artifact = Select-Artifact $release $name
        Say "Downloading $name $($release.version) for $($artifact.target)"
        $download = Get-File $artifact.name $release.version (Join-Path $work 'download')
        $actual = Get-Digest $download
        if ($actual -ne $artifact.sha256) {
            Fail "$($artifact.name) is corrupt: its SHA-256 is $actual, and should be $($artifact.sha256); nothing was installed"
        }
        $files = Join-Path $work 'files'
        Expand-Download $artifact $download $files
        # Pulumi keeps each version of a plugin in a folder of its own. One on PATH would take the place of all.
        $isPlugin = -not $InstallRoot -and $name -cmatch '^pulumi-(resource|language|analyzer|converter|tool)-'
        if ($isPlugin) {
            $plugins = Join-Path $(if ($env:PULUMI_HOME) { Get-FullPath $env:PULUMI_HOME } else { Join-Path $HOME '.pulumi' }) 'plugins'
            Assert-Word 'version' $release.version
            $root = $bin = Join-Path $plugins "$($name.Substring('pulumi-'.Length))-v$($release.version)"
            # While this file is there, Pulumi takes the folder for unfinished.
            $null = [IO.Directory]::CreateDirectory($plugins)
            [IO.File]::WriteAllText("$root.partial", '')
        }
        $commands, $notes = (New-Object Collections.ArrayList), (New-Object Collections.ArrayList)
        $share = Get-Share
        Install-Files (Get-Layout $artifact $files $share) $share
        if ($isPlugin) { [IO.File]::Delete("$root.partial") }
        Say "Installed $name $($release.version) in $bin"
        foreach ($note in $notes) { Warn $note }
        if (-not $isPlugin) { Add-ToPath $bin }
    } catch {
        # Under `iex`, exit would close the user's window.
        if (-not $scriptFile) { throw }
        [Console]::Error.WriteLine("error: $($_.Exception.Message)")
        exit [Math]::Max(1, [int]$_.Exception.Data['status'])
    } finally {
        if ($work) {
            # An old program that is still running can't be deleted, and stays behind.
            Remove-Item -LiteralPath $work -Recurse -Force -ErrorAction SilentlyContinue
            $above = [IO.Path]::GetDirectoryName($work)
            if (-not [IO.Directory]::GetFileSystemEntries($above)) { [IO.Directory]::Delete($above) }
        }
    }
} $MyInvocation.MyCommand.Path
