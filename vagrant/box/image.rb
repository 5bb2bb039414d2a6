require "digest"
require "vagrant/util/downloader"
require_relative "tools"

module Gridrange
  SUMS = "SHA512SUMS".freeze

  # The checksum that a list in sha512sum's format gives for a file, if any.
  def self.listed_checksum(list, file_name)
    list.binread[/^(\h{128}) [ *]#{Regexp.escape(file_name.b)}\r?$/n, 1]&.downcase
  end

  # Debian's current `generic` cloud image. The `genericcloud` one has no virtual radios.
  class PublishedImage
    SITE = "https://cloud.debian.org/images/cloud".freeze
    PATIENCE = %w[--connect-timeout 60 --speed-limit 1 --speed-time 120].freeze
    OTHER_WAYS = "GRIDRANGE_IMAGE_SITE names a mirror, and GRIDRANGE_IMAGE a local image.".freeze

    def initialize(site, architecture)
      @folder = "#{(site || SITE).chomp('/')}/trixie/latest"
      @stem = "debian-13-generic-#{architecture}"
    end

    def box_name
      "gridrange-#{@stem}"
    end

    # A box that is already here will do, so that only the first `vagrant up` needs the site.
    def box_version
      nil
    end

    # Yields the checked file, and removes it once the block has succeeded.
    def fetch(downloads, ui)
      name = "#{@stem}.tar.xz"
      checksum = published_checksum(name, downloads / SUMS)
      # Named by its checksum, so that half of one release is never continued with another.
      file = downloads / "#{checksum[0, 16]}-#{name}"
      (downloads.children - [file]).select(&:file?).each(&:delete)
      ui.output("#{file.exist? ? 'Resuming' : 'Downloading'} #{@folder}/#{name}")
      download(name, file, ui: ui, continue: true, sha512: checksum)
      ui.detail("It matches its checksum in #{SUMS}.")
      yield file
      file.delete
    end

    private

    def published_checksum(name, list)
      download(SUMS, list)
      Gridrange.listed_checksum(list, name) or
        raise Error, "#{@folder}/#{SUMS} does not list #{name}.\n#{OTHER_WAYS}"
    end

    def download(name, file, **options)
      url = "#{@folder}/#{name}"
      options[:box_extra_download_options] = PATIENCE
      Vagrant::Util::Downloader.new(url, file, options).download!
    rescue Vagrant::Errors::DownloaderChecksumError
      file.delete
      raise Error, "#{url} does not match its checksum in #{SUMS}, so it was deleted.\n" \
                   "Run `vagrant up` to download it again. #{OTHER_WAYS}"
    rescue Vagrant::Errors::DownloaderError => e
      kept = options[:continue] && file.size?
      advice = kept ? "The first #{kept} bytes are kept: run `vagrant up` to resume." : OTHER_WAYS
      raise Error, "Cannot download #{url}: #{e.extra_data[:message].strip}\n#{advice}"
    end
  end

  # An image that the user has. It is only read.
  class LocalImage
    def initialize(path)
      @file = Pathname.new(path).expand_path
    end

    def box_name
      "gridrange-local-#{Digest::SHA256.hexdigest(@file.to_s)[0, 12]}"
    end

    # A file that has been replaced is packed again.
    def box_version
      raise Error, "GRIDRANGE_IMAGE is #{@file}, which is not a file." unless @file.file?

      "#{@file.mtime.to_i}.#{@file.size}"
    end

    def fetch(_downloads, ui)
      list = @file.dirname / SUMS
      checksum = list.file? && Gridrange.listed_checksum(list, @file.basename.to_s)
      if !checksum
        ui.warn("#{@file} is used unchecked: no #{SUMS} beside it lists it.")
      elsif Digest::SHA512.file(@file).hexdigest != checksum
        raise Error, "#{@file} does not match its checksum in #{list}."
      end
      yield @file
    end
  end
end
