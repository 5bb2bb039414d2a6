require "vagrant/util/subprocess"

module Gridrange
  DISK_GB = 20

  # A fault that Vagrant shows as a message, without a backtrace.
  class Error < Vagrant::Errors::VagrantError
    attr_reader :error_message

    def initialize(message)
      @error_message = message
      super()
    end
  end

  # Runs a program that comes with Vagrant or with the provider.
  def self.run(*command)
    result = Vagrant::Util::Subprocess.execute(*command.map(&:to_s))
    raise Error, "#{command.first} failed: #{result.stderr.strip}" unless result.exit_code.zero?
  end

  # "qcow2", "raw" for a disk with a partition table, or nil.
  def self.disk_format(file)
    start = file.binread(512).to_s
    return "qcow2" if start.start_with?("QFI\xFB".b)

    "raw" if start[510, 2] == "\x55\xAA".b
  end
end
