require "json"
require "yaml"
require_relative "image"
require_relative "libvirt"
require_relative "virtualbox"

module Gridrange
  # A Vagrant box, packed on this machine from a cloud image.
  #
  # The image has no user, and is not changed. A second, tiny disk tells its cloud-init to make one.
  class Box
    PACKERS = { libvirt: Libvirt, virtualbox: VirtualBox }.freeze

    def initialize(image, architecture)
      @image = image
      @architecture = architecture
    end

    def name
      @image.box_name
    end

    # Gives the box to a machine that is about to be made, and packs it first if need be.
    def supply(machine)
      return if machine.state.id != :not_created

      machine.box = machine.env.lock("gridrange-box", retry: true) do
        machine.env.boxes.find(name, machine.provider_name, @image.box_version || ">= 0") ||
          add(machine)
      end
    end

    private

    def add(machine)
      packer = PACKERS.fetch(machine.provider_name) do |provider|
        raise Error, "The box can be packed for libvirt or virtualbox, but not for #{provider}.\n" \
                     "Choose one with --provider, or name a Debian box in GRIDRANGE_BOX."
      end
      downloads = (machine.env.tmp_path / "gridrange").tap(&:mkpath)
      # libvirt's pool would reuse the disks of an earlier box that had the same version.
      version = @image.box_version || Time.now.to_i.to_s
      box = nil
      @image.fetch(downloads, machine.ui) do |file|
        machine.ui.output("Packing the box #{name}, which is done once")
        in_scratch(downloads / "packing") do |folder|
          box = machine.env.boxes.add(pack(packer, file, folder, machine.ui), name, version)
        end
      end
      box
    end

    def in_scratch(folder)
      FileUtils.rm_rf(folder)
      yield folder.tap(&:mkpath)
    ensure
      FileUtils.rm_rf(folder)
    end

    def pack(packer, file, folder, ui)
      disk = disk_in(file, folder, ui)
      content = (folder / "content").tap(&:mkpath)
      ui.detail("Converting the disk")
      metadata = packer.fill(content, disk, seed(folder), @architecture)
      (content / "metadata.json").write(JSON.generate(metadata))
      ui.detail("Adding the box")
      Gridrange.run("bsdtar", "-cf", folder / "packed.box", "-C", content, ".")
      content.rmtree
      folder / "packed.box"
    end

    def disk_in(file, folder, ui)
      return file if Gridrange.disk_format(file)

      ui.detail("Unpacking the image")
      begin
        Gridrange.run("bsdtar", "-xSf", file, "-C", folder, "disk.raw")
      rescue Error => e
        raise Error, "Cannot get a disk from #{file}, which should be the .tar.xz, .qcow2 or " \
                     ".raw file of a cloud image.\n#{e.message}"
      end
      folder / "disk.raw"
    end

    # The volume that cloud-init's NoCloud source looks for. Vagrant replaces the key at once.
    def seed(folder)
      user = {
        "name" => "vagrant", "shell" => "/bin/bash", "sudo" => "ALL=(ALL) NOPASSWD:ALL",
        "ssh_authorized_keys" => (Vagrant.source_root / "keys/vagrant.pub").readlines(chomp: true),
      }
      settings = { "users" => [user], "manage_etc_hosts" => true }
      files = {
        "user-data" => "#cloud-config\n#{settings.to_yaml}",
        "meta-data" => { "instance-id" => "gridrange", "local-hostname" => "gridrange" }.to_yaml,
      }
      files.each { |file, text| (folder / file).binwrite(text) }
      volume = folder / "seed.raw"
      options = %w[--format iso9660 --options volume-id=cidata]
      Gridrange.run("bsdtar", "-cf", volume, *options, "-C", folder, *files.keys)
      File.truncate(volume, 2**20) # a whole block of either provider's disks
      volume
    end
  end
end
