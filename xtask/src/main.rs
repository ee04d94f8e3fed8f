fn main() -> std::process::ExitCode {
    crossdock::main()
}
