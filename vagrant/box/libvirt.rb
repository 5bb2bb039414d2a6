require_relative "tools"

module Gridrange
  # A box for vagrant-libvirt, which copies its disks to where QEMU may read them.
  module Libvirt
    # Writes the box's files into `content`, and returns its metadata.
    def self.fill(content, disk, seed, _architecture)
      disks = { "box.img" => disk, "seed.img" => seed }
      disks.each do |name, file|
        format = Gridrange.disk_format(file) || "raw"
        Gridrange.run("qemu-img", "convert", "-f", format, "-O", "qcow2", file, content / name)
      end
      { provider: "libvirt", disks: disks.keys.map { |name| { path: name } } }
    end
  end
end
