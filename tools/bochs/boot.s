# A boot sector that starts an uncompressed Linux through its PVH entry point. It spares the emulator a boot loader
# and the kernel's decompression.
#
# The rest of the disk is an image of memory from BASE on: the kernel, its command line and the initial RAM disk. The
# caller defines BASE, ENTRY, CMDLINE, INITRD, INITRD_SIZE, CHUNKS (of 256 sectors) and MEMORY.

	.code16
	cli
	ljmp $0, $real
real:
	xor %ax, %ax
	mov %ax, %ds
	lgdt gdt
	mov %cr0, %eax
	or $1, %al
	mov %eax, %cr0
	ljmp $8, $protected

	.code32
protected:
	mov $16, %eax
	mov %eax, %ds
	mov %eax, %es
	mov %eax, %ss
	cld
	mov $BASE, %edi
	mov $1, %ebx			# the next sector
chunk:
	# Ports 0x1f2 to 0x1f7 of the ATA controller take a count (0 for 256), a 28-bit sector number and a command.
	mov $0x1f2, %edx
	xor %eax, %eax
	out %al, %dx
	lea 0xe0000000(%ebx), %eax
	.rept 4
	inc %edx
	out %al, %dx
	shr $8, %eax
	.endr
	inc %edx
	mov $0x20, %al			# READ SECTORS
	out %al, %dx
sector:
	mov $0x1f7, %edx
	in %dx, %al
	and $0x88, %al			# busy, and data ready
	cmp $0x08, %al
	jne sector
	mov $0x1f0, %edx
	mov $128, %ecx
	rep insl
	inc %ebx
	cmp $1, %bl
	jne sector
	cmp $CHUNKS * 256, %ebx
	jb chunk

	mov $start_info, %ebx
	mov $ENTRY, %eax
	jmp *%eax

gdt:					# The unused first descriptor holds the table's own limit and address.
	.word 23
	.long gdt
	.word 0
	.quad 0x00cf9a000000ffff, 0x00cf92000000ffff

start_info:				# struct hvm_start_info, version 1
	.long 0x336ec578, 1, 0, 1
	.quad module, CMDLINE, 0, memory_map
	.long 2, 0
module:
	.quad INITRD, INITRD_SIZE, 0, 0
memory_map:
	.quad 0, 0x9f000, 1
	.quad 0x100000, MEMORY - 0x200000, 1

	.org 510
	.word 0xaa55
