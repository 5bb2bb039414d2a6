require "securerandom"
require "vagrant/util/platform"
require_relative "tools"

module Gridrange
  # A box for VirtualBox, which writes the description itself by exporting a machine made for that.
  module VirtualBox
    # Debian's image logs to the serial port, and panics on x86 if it has none.
    HARDWARE = {
      "amd64" => {
        create: %w[--ostype Debian_64],
        modify: %w[--ioapic on --rtcuseutc on --uart1 0x3F8 4],
        controller: %w[--add sata],
      },
      "arm64" => {
        create: %w[--ostype Debian_arm64 --platform-architecture arm],
        modify: %w[--firmware efi --graphicscontroller qemuramfb --vram 16],
        controller: %w[--add virtio-scsi],
      },
    }.freeze

    class << self
      # Writes the box's files into `content`, and returns its metadata.
      def fill(content, disk, seed, architecture)
        hardware = HARDWARE.fetch(architecture)
        name = "gridrange-#{SecureRandom.hex(4)}"
        folder = content.parent
        manage("createvm", "--name", name, "--basefolder", folder, "--register", *hardware[:create])
        begin
          manage("modifyvm", name, "--nic1", "nat", "--nictype1", "virtio", *hardware[:modify])
          manage("storagectl", name, "--name", "disks", "--portcount", 2, *hardware[:controller])
          attach(name, 0, disk, folder / "system.vdi")
          attach(name, 1, seed, folder / "seed.vdi")
          manage("modifymedium", "disk", folder / "system.vdi", "--resizebyte", DISK_GB * 2**30)
          manage("export", name, "--output", content / "box.ovf")
        ensure
          manage("unregistervm", name, "--delete")
        end
        { provider: "virtualbox" }
      end

      private

      def attach(machine, port, file, copy)
        if Gridrange.disk_format(file) == "qcow2"
          manage("clonemedium", "disk", file, copy, "--format", "VDI")
          manage("closemedium", "disk", file)
        else
          manage("convertfromraw", file, copy, "--format", "VDI")
        end
        manage("storageattach", machine, "--storagectl", "disks", "--port", port, "--type", "hdd",
               "--medium", copy)
      end

      # Vagrant's driver knows where VBoxManage is on each system.
      def manage(*arguments)
        @driver ||= VagrantPlugins::ProviderVirtualBox::Driver::Meta.new
        words = arguments.map do |word|
          word.is_a?(Pathname) ? Vagrant::Util::Platform.wsl_to_windows_path(word.to_s) : word.to_s
        end
        @driver.execute_command(words)
      end
    end
  end
end
